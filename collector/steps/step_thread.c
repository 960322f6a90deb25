#include "collector/steps/step_thread.h"

#include <inttypes.h>

#include "collector/base/clock.h"
#include "collector/base/request.h"
#include "collector/base/workers.h"
#include "collector/log.h"
#include "collector/memory/listings.h"
#include "collector/names.h"
#include "collector/steps/events.h"
#include "collector/steps/phase_log.h"
#include "collector/steps/recent_calls.h"
#include "collector/steps/steps.h"
#include "collector/windows/plans.h"
#include "collector/windows/windows.h"
#include "trace/common/detector.h"

// A thread reads the clock a moment before its event can be seen, so the newest ones wait.
#define SETTLE_NS MILLISECOND
// A thread that has lost its processor for less than this is not taken for an idle job.
#define IDLE_MARGIN_NS (20 * MILLISECOND)
// For a whole burst of steps. At exit it leaves CUPTI most of the time that they share.
#define ROOM_WAIT_NS (400 * MILLISECOND)
enum { EDGES_KEPT = 1024, LAST_CALLS = 64, BURST_STEPS = 32 };

static struct detector *detector;
static struct request catch_up, hand_in, copy_calls, finish;
static struct record_recent last_calls[LAST_CALLS];
static size_t last_call_count;
static uint64_t fed_ns, events_fed, edges_fed, launches_fed, next_number, steps_in_burst,
    patience_ns;

// What the job's threads counted for the latest steps that they ended. It stays exact when other
// events are dropped.
static struct edge { uint64_t number, time_ns, launches, sync_ns; } edges[EDGES_KEPT];

static bool pool_is_crowded(void) {
    return 2 * atomic_load(&state.host_pool.pages_used) > state.host_pool.page_count;
}

// Once a loop is recognised, all its steps so far are told at once, and they may be more than the
// pool holds. A wait that runs out is not repeated until there has been room.
static void await_room(void) {
    static bool is_futile;
    while (pool_is_crowded()) {
        is_futile |= clock_now_ns() >= patience_ns;
        if (is_futile)
            return;
        bell_ring(&state.flush_bell);
        bell_sleep(200 * MICROSECOND);
    }
    is_futile = false;
}

static void write_step(const struct record_step *step) {
    if (++steps_in_burst % BURST_STEPS == 0)
        await_room();
    struct record_step *record =
        state_reserve(&state.step_ring, &state.host_pool, RECORD_STEP, sizeof *record);
    if (!record)
        return;
    *record = *step;
    ring_commit(&state.step_ring);
}

static void on_step(void *unused, const struct found_step *found) {
    (void)unused;
    struct record_step step = {.start_ns = found->start_ns,
                               .duration_ns = found->end_ns - found->start_ns,
                               .number = found->number,
                               .launches = found->launches,
                               .sync_ns = found->sync_ns,
                               .peak_bytes = found->peak_bytes,
                               .stage = (uint8_t)found->stage,
                               .source = (uint8_t)found->source};
    const struct edge *edge = &edges[found->number % EDGES_KEPT];
    if (state.settings.step_on != STEP_ON_AUTO && edge->number == found->number &&
        edge->time_ns == found->end_ns) {
        step.launches = edge->launches;
        step.sync_ns = edge->sync_ns;
    }
    next_number = step.number + 1;
    plans_judge_step(&step);
    phase_log_add_step(&step);
    write_step(&step);
    plans_add_step(&step);
}

static struct name_traits traits_of(uint32_t name) {
    static struct {
        struct name_traits traits;
        bool known;
    } cache[NAMES_LIMIT];
    if (!cache[name].known) {
        struct text text = names_text(name);
        cache[name].traits = detector_kernel_traits(&state.settings, text.data, text.size);
        cache[name].known = true;
    }
    return cache[name].traits;
}

// Numbers that have been given cannot be taken back, so the job's first mark gets the next one.
static void number_on(void) {
    edges_fed = next_number;
    steps_count_from(next_number);
    if (detector_awaits_edge(detector))
        return;
    log_warn("%" PRIu64 " steps were found before the first gpushim_step, and are counted too; "
             "GPUSHIM_STEP_ON=api counts only the marked ones",
             next_number);
}

static void on_window(const struct step_event *edge) {
    if (edge->time_ns > fed_ns)
        fed_ns = edge->time_ns;
    if (edge->amount) {
        detector_begin_window(detector, fed_ns);
        return;
    }
    detector_end_window(detector);
    if (state.embedded)
        phase_log_lose(1U << EVENT_TENSORS, fed_ns);
}

static void on_event(struct event *event) {
    struct step_event *step = &event->step;
    if (step->kind == EVENT_WINDOW) {
        on_window(step);
        return;
    }
    if (step->kind >= EVENT_TENSORS) {
        phase_log_feed(step);
        return;
    }
    if (event->api)
        recent_calls_keep(event);
    if (step->kind == EVENT_MEMORY)
        step->span_ns = step->identity = 0;
    if (step->time_ns < fed_ns)
        step->time_ns = fed_ns;
    fed_ns = step->time_ns;
    events_fed++;
    launches_fed += step->kind <= EVENT_GRAPH;
    if (step->kind == EVENT_LAUNCH) {
        struct name_traits traits = traits_of(event->name);
        step->identity = traits.identity;
        step->traits = traits.traits;
    } else if (step->kind == EVENT_EDGE) {
        if (!edges_fed && next_number)
            number_on();
        uint64_t number = edges_fed++ + events_edges_dropped();
        // The job's counts reach back to before the window.
        uint64_t time_ns = detector_awaits_edge(detector) ? 0 : fed_ns;
        edges[number % EDGES_KEPT] = (struct edge){number, time_ns, step->amount, step->span_ns};
        step->amount = number;
        step->span_ns = 0;
    }
    phase_log_feed(step);
    detector_feed(detector, step);
}

// Returns when it next needs to.
static uint64_t work(bool everything, bool handing_in, bool last) {
    uint64_t now_ns = clock_now_ns(), events_before = events_fed, launches_before = launches_fed;
    uint64_t until_ns = everything ? NEVER : handing_in ? now_ns : now_ns - SETTLE_NS;
    steps_in_burst = 0;
    patience_ns = now_ns + ROOM_WAIT_NS;
    unsigned dropped = events_take_dropped();
    if (dropped)
        phase_log_lose(dropped, clock_now_ns());
    events_merge(until_ns, on_event);
    if (events_fed == events_before && now_ns - IDLE_MARGIN_NS > fed_ns)
        detector_idle(detector, fed_ns = now_ns - IDLE_MARGIN_NS);
    if (handing_in) {
        detector_hand_in(detector);
        listings_hand_in();
    }
    uint64_t next_ns = plans_tick(launches_fed > launches_before);
    if (state.embedded && !windows_are_tracing(TRACING_ON))
        next_ns = now_ns + SECOND;
    return last ? NEVER : clock_earlier(next_ns, listings_tick(until_ns));
}

static void hand_over_calls(uint64_t ticket) {
    last_call_count = recent_calls_copy(NEVER, last_calls, LAST_CALLS);
    request_finish(&copy_calls, ticket);
}

static void run(void *unused) {
    (void)unused;
    for (;;) {
        uint32_t heard = bell_listen(&state.step_bell);
        uint64_t ticket = request_take(&catch_up), copy_ticket = request_take(&copy_calls);
        bool last = request_take(&finish) != 0;
        uint64_t hand_in_ticket = request_take(&hand_in);
        uint64_t next_ns = work(ticket || copy_ticket || last, hand_in_ticket != 0, last);
        if (hand_in_ticket)
            request_finish(&hand_in, hand_in_ticket);
        if (ticket)
            request_finish(&catch_up, ticket);
        if (copy_ticket)
            hand_over_calls(copy_ticket);
        if (last)
            break;
        bell_wait(&state.step_bell, heard, next_ns);
    }
    detector_finish(detector);
    plans_finish();
    listings_finish();
    request_finish(&catch_up, UINT64_MAX);
    request_finish(&hand_in, UINT64_MAX);
    request_finish(&finish, UINT64_MAX);
}

bool step_thread_start(uint64_t start_ns) {
    static const struct worker stepper = {WORKER_PREFIX "steps", run, NULL, false};
    void *memory = slots_map(detector_bytes());
    if (!memory || !events_init() || !phase_log_init())
        return false;
    fed_ns = start_ns;
    detector = detector_init(memory, &state.settings, start_ns, on_step, NULL);
    struct step_event named = {
        .kind = EVENT_STAGE, .time_ns = start_ns, .amount = steps_early_stage()};
    if (named.amount != STAGE_NONE)
        detector_feed(detector, &named);
    return workers_start(&stepper);
}

void step_thread_catch_up(uint64_t deadline_ns) {
    request_make(&catch_up, &state.step_bell, deadline_ns);
}

void step_thread_hand_in(uint64_t deadline_ns) {
    request_make(&hand_in, &state.step_bell, deadline_ns);
}

// Once the thread has ended, the calls stand still and can be read from here.
size_t step_thread_last_calls(const struct record_recent **calls, uint64_t deadline_ns) {
    *calls = last_calls;
    if (finish.served)
        return recent_calls_copy(NEVER, last_calls, LAST_CALLS);
    return request_make(&copy_calls, &state.step_bell, deadline_ns) ? last_call_count : 0;
}

void step_thread_finish(uint64_t deadline_ns) {
    request_make(&finish, &state.step_bell, deadline_ns);
}
