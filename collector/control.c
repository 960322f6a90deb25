#include "collector/control.h"

#include <pthread.h>
#include <stdlib.h>

#include "collector/base/clock.h"
#include "collector/base/loader.h"
#include "collector/base/proc.h"
#include "collector/base/request.h"
#include "collector/base/workers.h"
#include "collector/calls/gate.h"
#include "collector/cuda/devices.h"
#include "collector/cuda/marks.h"
#include "collector/cupti/attachment.h"
#include "collector/cupti/drive.h"
#include "collector/log.h"
#include "collector/memory/nvml.h"
#include "collector/output/disk.h"
#include "collector/steps/step_thread.h"
#include "collector/torch/adapter.h"
#include "collector/windows/window_log.h"
#include "collector/windows/windows.h"

#define FIRST_ROUND_WAIT_NS (500 * MILLISECOND)
#define SAVE_POLL_NS (20 * MILLISECOND)
#define SAVE_WAIT_NS (60 * SECOND)
#define UNFINISHED_WORK_WAIT_NS SECOND

static struct request first_round, meet_rival, collect, flush_cupti, finish;
static atomic_bool ending_process, has_last_thread, cupti_may_hold_more;
static void (*before_cupti_exits)(void);

static void replace_last_thread(void *unused) {
    (void)unused;
    has_last_thread = false;
    bell_ring(&state.control_bell);
}

// The last thread's mask is not known, and without us the process would be gone by now. So only a
// new request to stop gets through, and only if the main thread took those.
static void accept_requests_to_stop(void) {
    static const int requests[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t blocked, pending, accepted;
    if (!proc_main_signal_mask(&blocked) || sigpending(&pending) != 0)
        return;
    sigemptyset(&accepted);
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++)
        if (!sigismember(&blocked, requests[i]) && !sigismember(&pending, requests[i]))
            sigaddset(&accepted, requests[i]);
    pthread_sigmask(SIG_UNBLOCK, &accepted, NULL);
}

// Stands in for the job's last thread. A handler may be slow, or end this thread too.
static void end_process(void *unused) {
    (void)unused;
    accept_requests_to_stop();
    // With pthread_cleanup_push the compiler would drop the handler, sure that exit never unwinds.
    pthread_key_t key;
    if (pthread_key_create(&key, replace_last_thread) == 0)
        pthread_setspecific(key, &has_last_thread);
    exit(0);
}

// Exit handlers wait for this thread and need the job's descriptors, so they get a new one.
static void end_process_if_asked(void) {
    static const struct worker last = {WORKER_PREFIX "exit", end_process, NULL, false};
    if (atomic_load(&ending_process) && !atomic_exchange(&has_last_thread, true) &&
        !workers_start(&last))
        has_last_thread = false;
}

// A finished window is saved once CUPTI has reported all that was launched before it finished.
static uint64_t save_windows(void) {
    static uint64_t saved, saving, mark, give_up_ns;
    uint64_t now_ns = clock_now_ns();
    if (saving == saved) {
        saving = window_log_finished();
        if (saving == saved)
            return NEVER;
        mark = attachment_mark();
        give_up_ns = now_ns + SAVE_WAIT_NS;
    }
    bool reached = attachment_has_reached(mark);
    if (!reached && now_ns < give_up_ns)
        return now_ns + SAVE_POLL_NS;
    window_log_save(saving, reached ? 0 : WINDOW_UNDRAINED);
    saved = saving;
    return now_ns;
}

static uint64_t tick(void) {
    if (disk_has_failed())
        windows_finish();
    uint64_t next_ns = windows_tick();
    devices_describe_new();
    next_ns = clock_earlier(next_ns, state.settings.drive ? drive_tick() : attachment_tick());
    next_ns = clock_earlier(next_ns, save_windows());
    next_ns = clock_earlier(next_ns, adapter_tick());
    if (before_cupti_exits && attachment_is_recording()) {
        atexit(before_cupti_exits);
        before_cupti_exits = NULL;
    }
    return next_ns;
}

static void stop_everything(void) {
    uint64_t deadline_ns = clock_now_ns() + UNFINISHED_WORK_WAIT_NS;
    step_thread_finish(deadline_ns);
    windows_finish();
    devices_describe_new();
    drive_finish();
    bool whole = attachment_finish(deadline_ns);
    window_log_save(window_log_finished(), whole ? 0 : WINDOW_UNDRAINED);
    nvml_stop(deadline_ns);
}

static void serve(void) {
    uint64_t ticket = request_take(&collect);
    if (ticket) {
        devices_describe_new();
        uint64_t deadline_ns = clock_now_ns() + UNFINISHED_WORK_WAIT_NS;
        step_thread_catch_up(deadline_ns);
        attachment_collect(deadline_ns);
        request_finish(&collect, ticket);
    }
    ticket = request_take(&flush_cupti);
    if (ticket) {
        devices_describe_new();
        cupti_may_hold_more = attachment_flush();
        request_finish(&flush_cupti, ticket);
    }
    end_process_if_asked();
    log_print_pending();
}

static void move_fence(void *unused) {
    (void)unused;
    gate_move_fence_to_closer();
}

static void run(void *unused) {
    static const struct worker fence_mover = {WORKER_PREFIX "fence", move_fence, NULL, false};
    (void)unused;
    marks_prepare_thread();
    workers_start(&fence_mover);
    for (bool first = true; !request_take(&finish); first = false) {
        uint32_t heard = bell_listen(&state.control_bell);
        uint64_t meeting = request_take(&meet_rival), next_ns = tick();
        if (meeting)
            request_finish(&meet_rival, meeting);
        if (first)
            request_finish(&first_round, UINT64_MAX);
        serve();
        if (!request_take(&finish))
            bell_wait(&state.control_bell, heard, next_ns);
    }
    stop_everything();
    request_finish(&meet_rival, UINT64_MAX);
    request_finish(&collect, UINT64_MAX);
    cupti_may_hold_more = false;
    request_finish(&flush_cupti, UINT64_MAX);
    request_finish(&finish, UINT64_MAX);
    // The job's last thread may yet end without ending the process.
    for (;;) {
        uint32_t heard = bell_listen(&state.control_bell);
        end_process_if_asked();
        bell_wait(&state.control_bell, heard, NEVER);
    }
}

static void attach_now(void *unused) {
    (void)unused;
    attachment_tick();
}

bool control_start(void (*exit_handler)(void)) {
    static const struct worker control = {WORKER_PREFIX "control", run, NULL, false};
    // A job may use CUDA from a library's constructor, and only that thread can then load CUPTI.
    if (windows_are_tracing(RECORDS_GPU) && !state.settings.drive && loader_is_held_by_caller())
        workers_run_here(&(struct worker){control.name, attach_now, NULL, false});
    before_cupti_exits = exit_handler;
    return workers_start(&control);
}

void control_wait_for_first_round(void) {
    request_make(&first_round, &state.control_bell, clock_now_ns() + FIRST_ROUND_WAIT_NS);
}

void control_meet_rival(uint64_t deadline_ns) {
    request_make(&meet_rival, &state.control_bell, deadline_ns);
}

bool control_collect(uint64_t deadline_ns) {
    return request_make(&collect, &state.control_bell, deadline_ns);
}

bool control_flush_cupti(uint64_t deadline_ns) {
    return !request_make(&flush_cupti, &state.control_bell, deadline_ns) || cupti_may_hold_more;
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
