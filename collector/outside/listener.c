#include "collector/outside/listener.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collector/base/clock.h"
#include "collector/base/workers.h"
#include "collector/hang/watch.h"
#include "collector/log.h"
#include "collector/memory/tensor_totals.h"
#include "collector/output/disk.h"
#include "collector/output/identity.h"
#include "collector/outside/listener_files.h"
#include "collector/state.h"
#include "collector/windows/plans.h"
#include "trace/common/message.h"

#define LEAST_POLL_NS (50 * MILLISECOND)
#define MOST_POLL_NS SECOND
#define DUMP_WAIT_NS (3 * SECOND)

// More than the file can hold, and the one that was seen longest ago goes first: so a request is
// obeyed once, however long it stays there.
enum { HEARD_LIMIT = 4 * MESSAGE_REQUESTS_LIMIT };

static struct heard {
    uint64_t id, round;
    unsigned stopped;
    const char *refusal;
} heard[HEARD_LIMIT];
static uint64_t round_number;

static char key[MESSAGE_KEY_BYTES];
static struct message_reply reply;
static struct bell bell;
static atomic_bool reply_is_due;

// Shared with the disk thread, and not held across I/O.
static pthread_mutex_t outcomes_lock = PTHREAD_MUTEX_INITIALIZER;
static struct message_outcome outcomes[MESSAGE_OUTCOMES_LIMIT]; // the most recent is last
static size_t outcome_count;

static struct message_outcome *make_most_recent(uint64_t id) {
    size_t at = 0;
    while (at < outcome_count && outcomes[at].id != id)
        at++;
    struct message_outcome outcome =
        at < outcome_count ? outcomes[at] : (struct message_outcome){.id = id};
    if (at == MESSAGE_OUTCOMES_LIMIT)
        at = 0;
    else if (at == outcome_count)
        outcome_count++;
    memmove(outcomes + at, outcomes + at + 1, (outcome_count - at - 1) * sizeof *outcomes);
    outcomes[outcome_count - 1] = outcome;
    return &outcomes[outcome_count - 1];
}

void listener_window_saved(const struct record_window *window) {
    if (!window->request)
        return;
    pthread_mutex_lock(&outcomes_lock);
    struct message_outcome *outcome = make_most_recent(window->request);
    outcome->flags |= window->flags;
    outcome->filled_windows += window->start_ns != window->end_ns || window->steps_got;
    outcome->steps_wanted = clock_add(outcome->steps_wanted, window->steps_wanted);
    outcome->steps_got += window->steps_got;
    pthread_mutex_unlock(&outcomes_lock);
    if (window->flags & WINDOW_LAST) {
        atomic_store(&reply_is_due, true);
        bell_ring(&bell);
    }
}

static const char *start(const struct message_request *request) {
    static struct plan_request plan;
    if (disk_has_failed())
        return "it can no longer write its trace";
    plan.id = request->id;
    plan.steps = request->steps;
    plan.time = request->time;
    plan.record = request->has_record ? request->record : state.settings.record;
    memcpy(plan.stages, request->stages, sizeof plan.stages);
    memcpy(plan.label, request->label, sizeof plan.label);
    return plans_submit(&plan);
}

static const char *dump(void) {
    bool saved = watch_save_dump(clock_now_ns() + DUMP_WAIT_NS);
    if (disk_has_failed())
        return "it can no longer write its trace";
    return saved ? NULL : "its state did not reach the disk in time";
}

static struct heard obey(const struct message_request *request) {
    struct heard result = {.id = request->id};
    if (request->verb == VERB_START)
        result.refusal = start(request);
    else if (request->verb == VERB_STOP)
        result.stopped = plans_stop();
    else if (request->verb == VERB_DUMP)
        result.refusal = dump();
    else if (request->verb != VERB_STATUS)
        result.refusal = "its version of the shim does not understand the request";
    atomic_store(&reply_is_due, true);
    return result;
}

static const struct heard *hear(const struct message_request *request) {
    struct heard *chosen = heard;
    for (struct heard *each = heard; each < heard + HEARD_LIMIT && chosen->id != request->id;
         each++)
        if (each->id == request->id || each->round < chosen->round)
            chosen = each;
    if (chosen->id != request->id)
        *chosen = obey(request);
    chosen->round = round_number;
    return chosen;
}

static void hear_all(char *text) {
    static struct message_request request;
    round_number++;
    reply.ack_count = 0;
    for (char *line; reply.ack_count < MESSAGE_REQUESTS_LIMIT && (line = strsep(&text, "\n"));) {
        if (!message_read_request(line, key, &request) || strcmp(request.run, identity.run) != 0)
            continue;
        const struct heard *result = hear(&request);
        struct message_ack *ack = &reply.acks[reply.ack_count++];
        ack->id = result->id;
        ack->stopped = result->stopped;
        snprintf(ack->refusal, sizeof ack->refusal, "%s", result->refusal ? result->refusal : "");
    }
}

static uint64_t poll_ns(void) {
    uint64_t flush_ns = state.settings.flush_ns;
    return flush_ns < LEAST_POLL_NS ? LEAST_POLL_NS : clock_earlier(flush_ns, MOST_POLL_NS);
}

static struct message_status status_now(void) {
    struct plans_status plans = plans_status();
    uint64_t now_ns = clock_now_ns(), last_ns = plans.steps ? plans.last_step_ns : state.start_ns;
    return (struct message_status){.steps = plans.steps,
                                   .since_step_ns = now_ns - clock_earlier(last_ns, now_ns),
                                   .typical_ns = plans.typical_ns,
                                   .source = plans.source,
                                   .stage = plans.stage,
                                   .tracing = plans.tracing,
                                   .waiting = plans.waiting,
                                   .poll_ns = poll_ns(),
                                   .deadline_ns = state.settings.deadline_ns,
                                   .failed = disk_has_failed(),
                                   .stalled_ns = watch_stalled_ns()};
}

// With no framework, CUDA's allocations stand for both of its totals.
static void add_sizes(struct message_status *status) {
    bool framed = tensors_known(DEVICE_ALL);
    uint64_t live_bytes = accounts_live_bytes(DEVICE_ALL);
    struct tensor_totals totals =
        framed ? tensors_totals(DEVICE_ALL) : (struct tensor_totals){live_bytes, live_bytes};
    status->sized = state_records(RECORDS_MEMORY);
    status->allocated_bytes = totals.allocated_bytes;
    status->reserved_bytes = totals.reserved_bytes;
    status->peak_allocated_bytes =
        framed ? tensors_peak(DEVICE_ALL).allocated_bytes : accounts_peak(DEVICE_ALL).bytes;
}

static bool answer(void) {
    static char text[MESSAGE_TEXT_BYTES];
    reply.status = status_now();
    add_sizes(&reply.status);
    pthread_mutex_lock(&outcomes_lock);
    memcpy(reply.outcomes, outcomes, sizeof outcomes);
    reply.outcome_count = outcome_count;
    pthread_mutex_unlock(&outcomes_lock);
    message_write_reply(&reply, text);
    return listener_write_reply(key, text);
}

static void run(void *unused) {
    (void)unused;
    unsigned seed;
    memcpy(&seed, identity.process_id, sizeof seed);
    message_key(identity.process_id, key);
    while (state_is_alive()) {
        uint32_t rings = bell_listen(&bell);
        char *text = listener_read_requests();
        if (text)
            hear_all(text);
        // A reply that failed is tried again for as long as someone asks.
        if (atomic_exchange(&reply_is_due, false) && !answer() && text)
            atomic_store(&reply_is_due, true);
        free(text);
        // Ranks that started together must not go on asking the file server together.
        uint64_t jitter_ns = poll_ns() / 1024 * (uint64_t)(rand_r(&seed) % 256);
        bell_wait(&bell, rings, clock_now_ns() + poll_ns() - jitter_ns);
    }
}

void listener_start(void) {
    static const struct worker listener = {WORKER_PREFIX "listen", run, NULL, true};
    if (!workers_start(&listener))
        log_warn("no thread could be started for gpushim start, stop and status");
}
