#include "collector/steps/steps.h"

#include <strings.h>

#include "collector/calls/ranges.h"
#include "collector/steps/events.h"
#include "collector/windows/windows.h"

static _Atomic uint64_t launches_counted, sync_counted_ns, edge_count;
static _Atomic uint64_t insisted_number = SPAN_FOREVER;
static atomic_uint insisted_records;
static _Atomic(enum stage) early_stage;

// What a running total has gained since any thread last asked. Each unit goes to one caller.
static uint64_t take_gain(_Atomic uint64_t *counted, uint64_t total) {
    uint64_t before = atomic_load(counted);
    while (before < total)
        if (atomic_compare_exchange_weak(counted, &before, total))
            return total - before;
    return 0;
}

static void end_step(struct thread *thread, enum step_source source, bool even_if_idle) {
    struct thread_totals totals = threads_totals();
    uint64_t launches = take_gain(&launches_counted, totals.launches);
    if (!launches && !even_if_idle)
        return;
    ranges_tell_open(thread);
    if (atomic_fetch_add(&edge_count, 1) + 1 == atomic_load(&insisted_number))
        windows_trace_for_plans(atomic_load(&insisted_records), true);
    events_note(thread,
                (struct step_event){.kind = EVENT_EDGE,
                                    .identity = source,
                                    .amount = launches,
                                    .span_ns = take_gain(&sync_counted_ns, totals.sync_ns)});
}

void steps_end(struct thread *thread, enum step_source source) {
    end_step(thread, source, true);
}

void steps_end_if_busy(struct thread *thread, enum step_source source) {
    end_step(thread, source, false);
}

static struct thread *running_thread(void) {
    return state_phase() == PHASE_RUNNING ? threads_current() : NULL;
}

void steps_end_by_api(void) {
    struct thread *thread = running_thread();
    enum step_rule rule = state.settings.step_on;
    if (thread && (rule == STEP_ON_AUTO || rule == STEP_ON_API))
        steps_end(thread, SOURCE_API);
}

void steps_name_stage(const char *name) {
    struct thread *thread = running_thread();
    enum stage stage = !name || !*name                ? STAGE_NONE
                       : !strcasecmp(name, "prefill") ? STAGE_PREFILL
                       : !strcasecmp(name, "decode")  ? STAGE_DECODE
                                                      : STAGE_UNKNOWN;
    if (thread)
        events_note(thread, (struct step_event){.kind = EVENT_STAGE, .amount = stage});
    else
        atomic_store(&early_stage, stage);
}

void steps_insist_on(uint64_t number, unsigned what) {
    atomic_store(&insisted_records, what);
    atomic_store(&insisted_number, number);
}

uint64_t steps_edge_count(void) {
    return atomic_load(&edge_count);
}

void steps_count_from(uint64_t number) {
    atomic_fetch_add(&edge_count, number);
}

enum stage steps_early_stage(void) {
    return atomic_load(&early_stage);
}
