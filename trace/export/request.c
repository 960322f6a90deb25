#include "trace/export/request.h"

uint64_t export_base_wall_ns(const struct run *run) {
    uint64_t base_ns = FOREVER;
    for (size_t i = 0; i < run->processes.count; i++) {
        struct trace *trace = run_open(run, i);
        uint64_t first_ns = trace->first_ns.known ? trace->first_ns.value : FOREVER;
        if (trace->catalog.start_ns.known)
            first_ns = lesser(first_ns, trace_earliest_ns(trace));
        if (first_ns != FOREVER)
            base_ns = lesser(base_ns, catalog_wall_ns(&trace->catalog, first_ns));
        trace_close(trace);
    }
    return base_ns == FOREVER ? 0 : base_ns - base_ns % SECOND_NS;
}
