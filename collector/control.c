#include "collector/control.h"

#include <stdlib.h>

#include "collector/attachment.h"
#include "collector/clock.h"
#include "collector/devices.h"
#include "collector/disk.h"
#include "collector/driver.h"
#include "collector/loader.h"
#include "collector/log.h"
#include "collector/nvml.h"
#include "collector/request.h"
#include "collector/windows.h"
#include "collector/workers.h"

#define FIRST_ROUND_WAIT_NS (500 * MILLISECOND)
#define UNFINISHED_WORK_WAIT_NS SECOND

static struct request first_round, collect, finish;
static atomic_bool ending_process;
static void (*before_cupti_exits)(void);

static void end_process(void *unused) {
    (void)unused;
    exit(0);
}

// Exit handlers wait for this thread and need the job's descriptors, so they get a new one.
static void end_process_if_asked(void) {
    static const struct worker last = {WORKER_PREFIX "exit", end_process, NULL, false};
    static bool started;
    if (!started && atomic_load(&ending_process))
        started = workers_start(&last);
}

static uint64_t tick(void) {
    if (disk_has_failed())
        windows_finish();
    uint64_t next_ns = windows_tick();
    devices_describe_new();
    next_ns = clock_earlier(next_ns, attachment_tick());
    if (before_cupti_exits && attachment_is_recording()) {
        atexit(before_cupti_exits);
        before_cupti_exits = NULL;
    }
    return next_ns;
}

static void stop_everything(void) {
    uint64_t deadline_ns = clock_now_ns() + UNFINISHED_WORK_WAIT_NS;
    windows_finish();
    devices_describe_new();
    attachment_finish(deadline_ns);
    nvml_stop(deadline_ns);
}

static void serve(void) {
    uint64_t ticket = request_take(&collect);
    if (ticket) {
        devices_describe_new();
        attachment_collect(clock_now_ns() + UNFINISHED_WORK_WAIT_NS);
        request_finish(&collect, ticket);
    }
    end_process_if_asked();
    log_print_pending();
}

static void run(void *unused) {
    (void)unused;
    // No call of this thread, or of CUPTI on it, is to count against a capture by the job.
    if (driver.cuThreadExchangeStreamCaptureMode)
        driver.cuThreadExchangeStreamCaptureMode(
            &(CUstreamCaptureMode){CU_STREAM_CAPTURE_MODE_RELAXED});
    nvml_start();
    for (bool first = true; !request_take(&finish); first = false) {
        uint32_t heard = bell_listen(&state.control_bell);
        uint64_t next_ns = tick();
        if (first)
            request_finish(&first_round, UINT64_MAX);
        serve();
        if (!request_take(&finish))
            bell_wait(&state.control_bell, heard, next_ns);
    }
    stop_everything();
    request_finish(&collect, UINT64_MAX);
    request_finish(&finish, UINT64_MAX);
}

static void attach_now(void *unused) {
    (void)unused;
    attachment_tick();
}

bool control_start(void (*exit_handler)(void)) {
    static const struct worker control = {WORKER_PREFIX "control", run, NULL, false};
    // A job may use CUDA from a library's constructor, and only that thread can then load CUPTI.
    if (windows_is_open() && loader_is_held_by_caller())
        workers_run_here(&(struct worker){control.name, attach_now, NULL, false});
    before_cupti_exits = exit_handler;
    return workers_start(&control);
}

void control_wait_for_first_round(void) {
    request_make(&first_round, &state.control_bell, clock_now_ns() + FIRST_ROUND_WAIT_NS);
}

bool control_collect(uint64_t deadline_ns) {
    return request_make(&collect, &state.control_bell, deadline_ns);
}

bool control_finish(uint64_t deadline_ns) {
    return request_make(&finish, &state.control_bell, deadline_ns);
}

void control_end_process(void) {
    atomic_store(&ending_process, true);
    bell_ring(&state.control_bell);
}

bool control_is_ending_process(void) {
    return atomic_load(&ending_process);
}
