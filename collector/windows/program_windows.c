#include "collector/windows/program_windows.h"

#include <pthread.h>
#include <string.h>

#include "collector/base/clock.h"
#include "collector/base/patient_lock.h"
#include "collector/cuda/contexts.h"
#include "collector/cupti/rival.h"
#include "collector/log.h"
#include "collector/output/disk.h"
#include "collector/output/saving.h"
#include "collector/steps/events.h"
#include "collector/torch/adapter.h"
#include "collector/windows/window_log.h"
#include "collector/windows/windows.h"

#define ATTACH_WAIT_NS (10 * SECOND)
#define POLL_NS (50 * MICROSECOND)
enum { OPEN_LIMIT = 32 };

// Guards what follows. Taken before the windows' lock.
static struct patient_lock lock;
static struct entry {
    struct kept_window window; // its start is 0 until it has begun
    pthread_t owner;
    uint64_t lost_before;
} entries[OPEN_LIMIT];
static size_t entry_count, begun_count;
static bool has_started;

static const struct verdict fine = {VERDICT_OK, ""};

static uint64_t lost_records(void) {
    uint64_t count = 0;
    for (int cause = 0; cause < LOSS_NAMES; cause++)
        count += state.lost[cause];
    return count;
}

static void trace_as_needed(void) {
    unsigned what = 0;
    for (size_t i = 0; i < entry_count; i++)
        what |= entries[i].window.record.record | TRACING_ON;
    windows_trace_for_program(what);
}

static struct entry *latest_of_caller(enum window_cause cause) {
    for (size_t i = entry_count; i--;)
        if (entries[i].window.record.cause == cause &&
            pthread_equal(entries[i].owner, pthread_self()))
            return &entries[i];
    return NULL;
}

static void take_out(struct entry *entry) {
    entry_count--;
    memmove(entry, entry + 1, (size_t)(entries + entry_count - entry) * sizeof *entry);
    trace_as_needed();
}

static void tell_steps(bool opens, uint64_t time_ns) {
    struct thread *thread = threads_current();
    if (thread)
        events_note(thread,
                    (struct step_event){.kind = EVENT_WINDOW, .time_ns = time_ns, .amount = opens});
}

static void write_window(const struct kept_window *kept) {
    struct record_window window = window_log_view(kept);
    window_log_write(&window);
}

static bool has_begun(uint8_t cause) {
    for (size_t i = 0; i < entry_count; i++)
        if (entries[i].window.record.cause == cause && entries[i].window.record.start_ns)
            return true;
    return false;
}

static void begin(struct entry *entry, uint64_t start_ns) {
    if (!has_begun(entry->window.record.cause))
        tell_steps(true, start_ns);
    entry->window.record.start_ns = start_ns;
    entry->window.record.number = window_log_next_number();
    entry->lost_before = lost_records();
    write_window(&entry->window);
    if (!begun_count++)
        windows_set_in_program_window(true, start_ns);
}

void program_windows_start(uint64_t start_ns) {
    WHILE_HOLDING (&lock) {
        has_started = true;
        for (size_t i = 0; i < entry_count; i++)
            begin(&entries[i], start_ns);
    }
}

static struct verdict await_cupti(void) {
    if (state.settings.drive)
        return (struct verdict){VERDICT_BUSY, "GPUSHIM_DRIVE leaves CUPTI to another profiler"};
    for (uint64_t start_ns = clock_now_ns();;) {
        enum cover cover = windows_cover();
        uint64_t waited_ns = clock_now_ns() - start_ns;
        if (cover == COVER_ON)
            return fine;
        if (cupti.injected)
            return (struct verdict){VERDICT_BUSY, "another profiler, such as Nsight, has CUPTI: "
                                                  "CUDA_INJECTION64_PATH is set"};
        if (cupti.taken)
            return (struct verdict){
                VERDICT_BUSY, "another profiler has CUPTI and keeps it, as torch.profiler does if "
                              "it ran before `import gpushim`: restart the process or the "
                              "notebook's kernel and import gpushim first, or preload the shim"};
        if (rival_is_recording())
            return (struct verdict){VERDICT_BUSY,
                                    "another profiler, such as torch.profiler, is using CUPTI"};
        if (cover == COVER_NEVER || state_phase() == PHASE_OFF)
            return (struct verdict){VERDICT_FAILED, log_last_warning()};
        if (contexts_capturing())
            return (struct verdict){VERDICT_FAILED, PROGRAM_WINDOWS_IN_CAPTURE};
        if (waited_ns > ATTACH_WAIT_NS)
            return (struct verdict){VERDICT_FAILED, "CUPTI can attach only while the GPU is idle, "
                                                    "and it has been busy for 10 s"};
        bell_sleep(POLL_NS + waited_ns / 32);
    }
}

struct verdict program_windows_open(const char *label, unsigned record, enum window_cause cause,
                                    void (*prepare)(void)) {
    struct record_window window = {.cause = (uint8_t)cause,
                                   .record = (uint8_t)record,
                                   .label = {label, (uint32_t)strlen(label)}};
    bool added = false, can_begin = false;
    WHILE_HOLDING (&lock) {
        added = entry_count < OPEN_LIMIT;
        can_begin = has_started;
        if (added)
            entries[entry_count++] = (struct entry){window_log_keep(&window), pthread_self(), 0};
        trace_as_needed();
    }
    if (!added)
        return (struct verdict){VERDICT_FAILED, "32 windows are open already"};
    if (!can_begin)
        return fine;
    struct verdict verdict = record & RECORDS_GPU ? await_cupti() : fine;
    if (verdict.kind == VERDICT_OK)
        adapter_catch_up();
    if (verdict.kind == VERDICT_OK && prepare)
        prepare();
    if (record & RECORDS_MEMORY)
        saving_sample();
    WHILE_HOLDING (&lock) {
        struct entry *entry = latest_of_caller(cause);
        if (entry && verdict.kind == VERDICT_OK)
            begin(entry, clock_now_ns());
        else if (entry)
            take_out(entry);
    }
    return verdict;
}

// Another thread's window that has not begun is still being opened.
static struct entry *entry_to_close(enum window_cause cause) {
    struct entry *entry = latest_of_caller(cause);
    for (size_t i = entry_count; !entry && i--;)
        if (entries[i].window.record.cause == cause &&
            (entries[i].window.record.start_ns || !has_started))
            entry = &entries[i];
    return entry;
}

static struct entry *entry_labelled(const char *label) {
    size_t size = strlen(label);
    for (size_t i = entry_count; i--;) {
        const struct kept_window *kept = &entries[i].window;
        if (kept->record.label.size == size && memcmp(kept->label, label, size) == 0)
            return &entries[i];
    }
    return NULL;
}

static void end(struct kept_window *kept) {
    struct record_window *window = &kept->record;
    window->end_ns = clock_now_ns();
    window->flags = windows_coverage(window->start_ns, window->end_ns).flags;
    if (--begun_count)
        return;
    windows_set_in_program_window(false, window->end_ns);
    tell_steps(false, window->end_ns);
}

static struct verdict judge(const struct entry *closed) {
    const struct record_window *window = &closed->window.record;
    unsigned flags = window->record & RECORDS_GPU ? window->flags : 0;
    const char *why = flags & WINDOW_YIELDED     ? "another profiler had CUPTI during the window"
                      : flags & WINDOW_NO_GPU    ? log_last_warning()
                      : flags & WINDOW_LATE      ? "CUPTI attached after the window had begun"
                      : flags & WINDOW_UNDRAINED ? "the window's GPU work did not end within 10 s"
                      : lost_records() != closed->lost_before
                          ? "some of the window's records were lost; raise GPUSHIM_BUFFER"
                          : NULL;
    return why ? (struct verdict){VERDICT_INCOMPLETE, why} : fine;
}

struct verdict program_windows_close(const char *label, enum window_cause cause) {
    struct entry closed = {0};
    WHILE_HOLDING (&lock) {
        struct entry *entry = label ? entry_labelled(label) : entry_to_close(cause);
        if (entry && entry->window.record.start_ns)
            end(&entry->window);
        if (entry) {
            closed = *entry;
            take_out(entry);
        }
    }
    if (closed.window.record.cause != cause)
        return (struct verdict){VERDICT_FAILED, "no window is open"};
    if (!closed.window.record.start_ns)
        return (struct verdict){VERDICT_NO_CUDA, "nothing has used CUDA, so nothing was recorded"};
    if (!saving_gather())
        closed.window.record.flags |= WINDOW_UNDRAINED;
    closed.window.record.flags |= WINDOW_SAVED;
    write_window(&closed.window);
    if (saving_write())
        return judge(&closed);
    return (struct verdict){VERDICT_FAILED,
                            disk_has_failed() ? log_last_warning() : "the disk is not responding"};
}
