#include "trace/export/each_process.h"

bool each_process(struct exported *process) {
    const struct export_request *request = process->request;
    if (process->trace) {
        notes_on_health(&process->notes, process->trace);
        notes_on_windows(&process->notes, process->trace, &process->selection);
        notes_merge(request->notes, &process->notes);
        notes_free(&process->notes);
        selection_free(&process->selection);
        trace_close(process->trace);
        *process = (struct exported){.request = request, .index = process->index + 1};
    }
    if (process->index == request->count)
        return false;
    process->trace = run_open(request->run, request->first + process->index);
    selection_init(&process->selection, process->trace, request->filter);
    return true;
}
