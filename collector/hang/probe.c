#include "collector/hang/probe.h"

#include "collector/base/request.h"
#include "collector/base/workers.h"
#include "collector/calls/gate.h"
#include "collector/cuda/marks.h"
#include "collector/hang/errors.h"

#define ANSWER_WAIT_NS (1500 * MILLISECOND)
#define STOP_WAIT_NS (200 * MILLISECOND)

static struct request look;
static struct bell bell;
static _Atomic uint64_t wanted_ns;
static atomic_uint answer;
static atomic_bool started, stopping, in_driver;

static unsigned check(void) {
    static struct marks marks;
    static uint64_t marked_for_ns;
    uint64_t since_ns = wanted_ns;
    CUresult result = since_ns == marked_for_ns ? CUDA_SUCCESS : marks_set(&marks);
    marked_for_ns = result == CUDA_SUCCESS ? since_ns : 0;
    if (result == CUDA_SUCCESS)
        result = marks_check(&marks);
    if (result == CUDA_ERROR_NOT_READY)
        return DUMP_GPU_BUSY;
    errors_note_own((int)result);
    marks_clear(&marks);
    return result == CUDA_SUCCESS ? DUMP_GPU_IDLE : 0;
}

static unsigned check_behind_gate(void) {
    in_driver = true;
    unsigned found = gate_admit_probe() ? check() : 0;
    gate_dismiss_probe();
    in_driver = false;
    return found;
}

static void run(void *unused) {
    (void)unused;
    marks_prepare_thread();
    for (bool last = false; !last;) {
        uint32_t heard = bell_listen(&bell);
        uint64_t ticket = request_take(&look);
        if (!ticket) {
            bell_wait(&bell, heard, NEVER);
            continue;
        }
        last = stopping;
        if (!last || answer == DUMP_GPU_BUSY)
            answer = check_behind_gate();
        request_finish(&look, last ? UINT64_MAX : ticket);
    }
}

unsigned probe_look(uint64_t since_ns) {
    static const struct worker prober = {WORKER_PREFIX "probe", run, NULL, false};
    if (stopping)
        return since_ns == wanted_ns ? answer : 0;
    if (!started)
        started = workers_start(&prober);
    wanted_ns = since_ns;
    if (started && !in_driver && request_make(&look, &bell, clock_now_ns() + ANSWER_WAIT_NS))
        return answer;
    return in_driver ? DUMP_DRIVER_BLOCKED : 0;
}

void probe_stop(void) {
    if (!atomic_exchange(&stopping, true) && started)
        request_make(&look, &bell, clock_now_ns() + STOP_WAIT_NS);
}
