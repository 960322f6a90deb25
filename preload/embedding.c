#include "preload/embedding.h"

#include <string.h>

#include "collector/collector.h"
#include "collector/log.h"
#include "collector/output/flush.h"
#include "collector/output/saving.h"
#include "collector/windows/program_windows.h"
#include "collector/windows/windows.h"
#include "preload/embedded.h"
#include "preload/scope.h"

static _Thread_local const char *why __attribute__((tls_model("initial-exec")));

static int answer(struct verdict verdict) {
    static const enum gpushim_result results[] = {[VERDICT_OK] = GPUSHIM_OK,
                                                  [VERDICT_FAILED] = GPUSHIM_FAILED,
                                                  [VERDICT_BUSY] = GPUSHIM_BUSY,
                                                  [VERDICT_INCOMPLETE] = GPUSHIM_INCOMPLETE,
                                                  [VERDICT_NO_CUDA] = GPUSHIM_NO_CUDA};
    if (verdict.kind != VERDICT_OK)
        why = verdict.why;
    return (int)results[verdict.kind];
}

static int refuse(const char *cause) {
    return answer((struct verdict){VERDICT_FAILED, cause});
}

static int refuse_as_off(void) {
    return refuse(state.off_cause ? state.off_cause : log_last_warning());
}

void gpushim_watch_profilers(void) {
    if (!scope_is_global() && state_phase() != PHASE_OFF)
        embedded_watch_profilers();
}

int gpushim_embed(const char *dir) {
    if (scope_is_global())
        return GPUSHIM_OK;
    if (!collector_prepare())
        return refuse_as_off();
    const char *problem = embedded_prepare(dir);
    return problem ? refuse(problem) : GPUSHIM_OK;
}

int gpushim_open_window(const char *label, const char *record) {
    if (!collector_prepare())
        return refuse_as_off();
    unsigned what = state.settings.record;
    if (!scope_is_global() && !state.embedded)
        return refuse("the shim is not preloaded, so gpushim_embed must come first");
    if (label && strlen(label) >= SETTING_WORD_BYTES)
        return refuse("a window's label has at most 64 bytes");
    if (record && *record && settings_parse_record(record, &what))
        return refuse("what to record is a list of gpu, api, memory, nvtx, nccl, stacks, ops and "
                      "shapes, or of changes such as +ops");
    label = label ? label : "";
    return answer(state.embedded ? embedded_open(label, what, WINDOW_PROGRAM)
                                 : program_windows_open(label, what, WINDOW_PROGRAM, NULL));
}

int gpushim_close_labelled(const char *label) {
    if (!collector_prepare())
        return refuse_as_off();
    return answer((state.embedded ? embedded_close : program_windows_close)(label, WINDOW_PROGRAM));
}

int gpushim_close_window(void) {
    return gpushim_close_labelled(NULL);
}

const char *gpushim_trace_path(void) {
    if (state_phase() != PHASE_RUNNING)
        return NULL;
    if (!flush_saved_path())
        saving_write();
    return flush_saved_path();
}

void gpushim_end_trace(void) {
    if (state.embedded)
        collector_end(END_EXIT);
}

const char *gpushim_why(void) {
    return why ? why : "";
}

const volatile unsigned *gpushim_tracing_flag(void) {
    return (const volatile unsigned *)&windows_in_demand;
}
