// The client's buffers. Each launching thread asks for its own and fills it; a worker thread hands
// back those that are full and whose work has all ended.
#include "tests/sim/cupti/state.h"

#include <signal.h>
#include <stdio.h>

enum { LANE_COUNT = 64, WORKER_PERIOD_NS = 1000000 };

// A record that still lacks its end.
struct unended {
    const struct waiter *waiter;
    void *record;
    struct unended *next;
};

struct buffer {
    uint8_t *data;
    size_t size_bytes, used_bytes;
    uint64_t last_end_ns;
    struct unended *unended;
    struct buffer *next;
};

static struct lane {
    _Alignas(64) pthread_mutex_t lock;
    struct buffer *buffer;
} lanes[LANE_COUNT];

static pthread_mutex_t delivery_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_changed = PTHREAD_COND_INITIALIZER;
static struct buffer *queue; // newest first, which is also the order of delivery
static _Atomic uint64_t undelivered;
static bool stopping;
static pthread_t worker;
static atomic_bool one_lane;
static _Atomic CUpti_BuffersCallbackRequestFunc request_buffer;
static _Atomic CUpti_BuffersCallbackCompleteFunc complete_buffer;

static void retire(struct lane *lane) {
    pthread_mutex_lock(&queue_lock);
    lane->buffer->next = queue;
    queue = lane->buffer;
    undelivered++;
    pthread_cond_signal(&queue_changed);
    pthread_mutex_unlock(&queue_lock);
    lane->buffer = NULL;
}

static struct buffer *ask_client(size_t needed_bytes) {
    static _Atomic uint64_t asked;
    struct buffer model = {.last_end_ns = ++asked == faults.stuck_buffer ? UINT64_MAX : 0};
    size_t record_limit = 0;
    request_buffer(&model.data, &model.size_bytes, &record_limit);
    if (!model.data || (uintptr_t)model.data % 8 != 0) {
        fputs("simulated CUPTI: the client gave a NULL or misaligned buffer\n", stderr);
        raise(SIGSEGV);
        abort();
    }
    for (size_t i = 0; zeros_promised && i < model.size_bytes; i++)
        if (model.data[i]) {
            fputs("simulated CUPTI: a buffer of zeros was promised\n", stderr);
            abort();
        }
    if (model.size_bytes < needed_bytes)
        return NULL;
    return memcpy(sim_new(sizeof model), &model, sizeof model);
}

static void *reserve(struct lane *lane, size_t bytes, uint64_t end_ns) {
    if (lane->buffer && lane->buffer->size_bytes - lane->buffer->used_bytes < bytes)
        retire(lane);
    if (!lane->buffer)
        lane->buffer = ask_client(bytes);
    struct buffer *buffer = lane->buffer;
    if (!buffer)
        return NULL;
    if (end_ns > buffer->last_end_ns)
        buffer->last_end_ns = end_ns;
    buffer->used_bytes += bytes;
    return buffer->data + buffer->used_bytes - bytes;
}

static bool drop_is_due(void) {
    static _Atomic uint64_t count;
    return faults.drop_every && ++count % faults.drop_every == 0;
}

static void settle_waiters(struct buffer *buffer) {
    for (struct unended *each; (each = buffer->unended); free(each)) {
        bool running = waiter_is_running(each->waiter);
        record_set_end(each->record, running ? UINT64_MAX : each->waiter->end_ns);
        buffer->unended = each->next;
    }
}

static void add_waiter(struct buffer *buffer, const struct waiter *waiter, void *record) {
    struct unended fresh = {waiter, record, buffer->unended};
    buffer->unended = memcpy(sim_new(sizeof fresh), &fresh, sizeof fresh);
}

static bool is_waiting(const struct buffer *buffer) {
    const struct unended *each = buffer->unended;
    while (each && !waiter_is_running(each->waiter))
        each = each->next;
    return each != NULL;
}

static void write_external_ids(struct lane *lane, uint32_t correlation) {
    CUpti_ActivityExternalCorrelation row = {.kind = CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION,
                                             .correlationId = correlation};
    for (; row.externalKind < CUPTI_EXTERNAL_CORRELATION_KIND_SIZE; row.externalKind++) {
        uint64_t id;
        if (!external_top(row.externalKind, &id))
            continue;
        row.externalId = id;
        void *record = reserve(lane, record_size(row.kind), 0);
        if (record)
            memcpy(record, &row, sizeof row);
    }
}

static void write_batch(struct lane *lane, const struct batch *batch, uint32_t correlation) {
    uint64_t kinds = enabled_kinds, start_ns = batch->start_ns;
    if (kinds >> CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION & 1)
        write_external_ids(lane, correlation);
    for (size_t i = 0; i < batch->count; start_ns += batch->items[i++].slot_ns) {
        const struct work *work = &batch->items[i];
        CUpti_ActivityKind kind = record_kind(work);
        if (!(kinds >> kind & 1))
            continue;
        void *record =
            drop_is_due() ? NULL : reserve(lane, record_size(kind), start_ns + work->slot_ns);
        if (record)
            record_write(record, work, batch, correlation, start_ns);
        else
            dropped_records++;
        if (record && work->waiter)
            add_waiter(lane->buffer, work->waiter, record);
    }
}

void buffers_submit(const struct call *call, const struct batch *batch) {
    static atomic_uint thread_count;
    static _Thread_local unsigned thread_number;
    if (faults.silent || !enabled_kinds)
        return;
    if (!thread_number)
        thread_number = ++thread_count;
    while (undelivered > faults.backlog_limit)
        sim_wait_until(sim_now_ns() + WORKER_PERIOD_NS);
    struct lane *lane = &lanes[one_lane ? 0 : thread_number % LANE_COUNT];
    pthread_mutex_lock(&lane->lock);
    if (call->attachment == current_attachment && request_buffer)
        write_batch(lane, batch, call->correlation);
    pthread_mutex_unlock(&lane->lock);
}

static struct buffer *take_ended(uint64_t before_ns) {
    struct buffer *taken = NULL, **end = &taken;
    pthread_mutex_lock(&queue_lock);
    for (struct buffer **link = &queue, *buffer; (buffer = *link);) {
        uint64_t end_ns = is_waiting(buffer) ? UINT64_MAX : buffer->last_end_ns;
        if (end_ns > before_ns) {
            link = &buffer->next;
            continue;
        }
        *link = buffer->next;
        *end = buffer;
        end = &buffer->next;
    }
    *end = NULL;
    pthread_mutex_unlock(&queue_lock);
    return taken;
}

static void deliver(uint64_t before_ns) {
    pthread_mutex_lock(&delivery_lock);
    for (struct buffer *buffer = take_ended(before_ns), *next; buffer; buffer = next) {
        next = buffer->next;
        settle_waiters(buffer);
        records_finish(buffer->data, buffer->used_bytes, sim_now_ns());
        complete_buffer(NULL, 0, buffer->data, buffer->size_bytes, buffer->used_bytes);
        free(buffer);
        undelivered--;
    }
    pthread_mutex_unlock(&delivery_lock);
}

void buffers_flush(bool forced) {
    for (struct lane *lane = lanes; lane < lanes + LANE_COUNT; lane++) {
        pthread_mutex_lock(&lane->lock);
        if (lane->buffer)
            retire(lane);
        pthread_mutex_unlock(&lane->lock);
    }
    deliver(forced ? UINT64_MAX : sim_now_ns());
}

static bool wait_for_buffers(void) {
    pthread_mutex_lock(&queue_lock);
    while (!queue && !stopping)
        pthread_cond_wait(&queue_changed, &queue_lock);
    bool go_on = !stopping;
    pthread_mutex_unlock(&queue_lock);
    return go_on;
}

// Like the real one, it keeps the signal mask of the thread that started it.
static void *work(void *unused) {
    while (wait_for_buffers()) {
        sim_wait_until(sim_now_ns() + WORKER_PERIOD_NS);
        deliver(sim_now_ns());
    }
    return unused;
}

bool buffers_started(void) {
    return request_buffer != NULL;
}

void buffers_share(bool shared) {
    one_lane = shared;
}

void buffers_start(CUpti_BuffersCallbackRequestFunc request,
                   CUpti_BuffersCallbackCompleteFunc complete) {
    complete_buffer = complete;
    if (atomic_exchange(&request_buffer, request))
        return;
    stopping = false;
    if (pthread_create(&worker, NULL, work, NULL) != 0)
        abort();
}

void buffers_stop(void) {
    if (!buffers_started())
        return;
    pthread_mutex_lock(&queue_lock);
    stopping = true;
    pthread_cond_signal(&queue_changed);
    pthread_mutex_unlock(&queue_lock);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_join(worker, NULL);
    pthread_setcancelstate(cancel_state, NULL);
    buffers_flush(true);
    request_buffer = NULL;
}
