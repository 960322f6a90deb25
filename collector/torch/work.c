#include "collector/torch/work.h"

#include <errno.h>

#include "collector/memory/tensor_totals.h"
#include "collector/steps/events.h"
#include "collector/windows/windows.h"

// The scopes of an ended thread stay as they are: another thread may still end one.
static void start_afresh(struct work *work, struct thread *thread) {
    work->thread = thread;
    work->thread_id = thread->id;
    work->sequence_base = work_sequence_base(libtorch.thread_number());
    work->settled = libtorch.next_sequence();
    work->call = work->module_depth = work->node_depth = 0;
    work->evaluating = NULL;
    atomic_store(&work->pass_depth, 0);
}

struct work *work_adopt(void) {
    int saved = errno;
    struct thread *thread = threads_current();
    struct work *work = thread ? atomic_load(&thread->work) : NULL;
    if (thread && !work)
        work = slots_map(sizeof *work);
    if (work) {
        start_afresh(work, thread);
        atomic_store(&thread->work, work);
    }
    errno = saved;
    return work;
}

void work_write_module(struct work *work, uint32_t thread_id, enum range_scope scope,
                       const struct open_run *run, uint32_t depth, uint64_t end_ns) {
    if (!windows_traced_since(RECORDS_OPS, run->start_ns))
        return;
    struct record_range range = {.start_ns = run->start_ns,
                                 .duration_ns = end_ns - run->start_ns,
                                 .thread = thread_id,
                                 .name = run->call.path,
                                 .depth = (uint16_t)depth,
                                 .scope = (uint8_t)scope,
                                 .detail = run->call.class_name};
    threads_push(work->thread, RECORD_RANGE, &range, sizeof range);
}

void work_write_reading(struct work *work, uint32_t thread_id, enum reading_moment moment,
                        uint32_t path, uint64_t time_ns) {
    if (!windows_are_tracing(RECORDS_OPS) ||
        !(tensors_known(DEVICE_ALL) || tensors_known(DEVICE_HOST)))
        return;
    struct tensor_totals devices = tensors_totals(DEVICE_ALL);
    struct record_reading reading = {.time_ns = time_ns,
                                     .module = path,
                                     .moment = (uint8_t)moment,
                                     .thread = thread_id,
                                     .allocated_bytes = devices.allocated_bytes,
                                     .reserved_bytes = devices.reserved_bytes,
                                     .host_bytes = tensors_totals(DEVICE_HOST).allocated_bytes};
    threads_push(work->thread, RECORD_READING, &reading, sizeof reading);
}

void work_tell_phase(struct work *work, enum step_phase phase, bool entered) {
    events_note(work->thread,
                (struct step_event){.kind = EVENT_PHASE, .identity = phase, .amount = entered});
}
