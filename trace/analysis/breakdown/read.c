// Walks one process in the host's time, and hands its GPU work on in order of start.
#include "trace/analysis/breakdown/critical.h"
#include "trace/analysis/breakdown/device.h"
#include "trace/analysis/coverage.h"
#include "trace/analysis/words.h"
#include "trace/model/sites.h"

#include <string.h>

enum { WAITING_LIMIT = 1 << 19 };

// The driver queues about 1,020 calls, and the next has to wait for room.
enum { FULL_QUEUE_CALLS = 1000, STALLED_CALL_NS = 50000 };

// The call whose work is being visited.
struct launching {
    uint64_t correlation, return_ns;
    struct maybe delay_ns;
    uint64_t depth;
    struct holdup holdup;
};

struct reader {
    struct device_setting setting;
    struct breakdown *breakdown;
    struct trace *trace;
    struct sites sites;
    LIST(uint32_t) words; // by name index
    activity_list activities;

    struct idmap ordinals;
    LIST(struct device_account) devices;
    struct critical_tracer tracer;

    struct idmap threads;
    LIST(struct holdup) holdups; // all of its capacity
    struct launching launching;
    struct maybe unanswered_ns; // a kernel's launch, until its work is visited
    bool doubtful;

    struct stream_waits waits;

    LIST(struct launched_work) waiting;
    LIST(uint32_t) vacant;
    turn_queue starts;
    uint32_t launched;
    uint64_t started_ns;
};

static uint32_t word_of(struct reader *reader, uint32_t name) {
    struct catalog *catalog = &reader->trace->catalog;
    size_t index = catalog_name_index(catalog, name);
    LIST_RESERVE(reader->words, index + 1);
    if (!reader->words.items[index])
        reader->words.items[index] =
            paths_word(&reader->breakdown->paths, catalog_name(catalog, name));
    return reader->words.items[index];
}

static struct period *last_period(const struct reader *reader) {
    return &reader->setting.periods.items[reader->setting.periods.count - 1];
}

static void take_turn(struct reader *reader, const struct visit *visit) {
    const struct moment *moment = &visit->moment;
    struct period last = *last_period(reader);
    if (moment->step.known == last.is_step && moment->step.value == last.number)
        return;
    if (last.is_step || last.start_ns != visit->time_ns)
        LIST_ADD(reader->setting.periods)->start_ns = visit->time_ns;
    *last_period(reader) = (struct period){.start_ns = visit->time_ns,
                                           .end_ns = moment->step_end_ns,
                                           .number = moment->step.value,
                                           .steps = last.steps + moment->step.known,
                                           .stage = moment->stage,
                                           .is_step = moment->step.known,
                                           .whole = moment->whole};
}

static struct holdup *holdup_of(struct reader *reader, uint32_t thread) {
    size_t index = idmap_add(&reader->threads, thread);
    LIST_RESERVE(reader->holdups, index + 1);
    return &reader->holdups.items[index];
}

static uint32_t blocker_of(struct reader *reader, const struct launch *call, uint32_t path) {
    struct breakdown *breakdown = reader->breakdown;
    uint32_t key[] = {word_of(reader, call->api), path, sites_line(&reader->sites, call->stack)};
    size_t index = dictionary_add(&breakdown->blocker_keys, (struct text){(char *)key, sizeof key});
    if (index == breakdown->blockers.count)
        *LIST_ADD(breakdown->blockers) = (struct blocker){key[0], key[1], key[2], .calls = 0};
    return (uint32_t)index;
}

static void take_block(struct reader *reader, const struct launch *call, uint32_t path) {
    uint32_t index = blocker_of(reader, call, path);
    struct blocker *blocker = &reader->breakdown->blockers.items[index];
    blocker->calls++;
    capped_add(&blocker->blocked_ns, call->duration_ns);
    struct holdup *holdup = holdup_of(reader, call->thread);
    capped_add(&holdup->blocked_ns, call->duration_ns);
    holdup->end_ns = capped_sum(call->start_ns, call->duration_ns);
    holdup->steps = last_period(reader)->steps;
    if (call->duration_ns >= holdup->longest_ns) {
        holdup->longest_ns = call->duration_ns;
        holdup->blocker = index;
    }
    host_log_block(&reader->tracer.host, call->thread, call->start_ns, holdup->end_ns);
}

// A plain free waits for the whole device.
static bool blocks(struct reader *reader, const struct record_call *call) {
    if (call->category != CALL_FREE)
        return call->category == CALL_SYNC;
    return !strstr(catalog_name(&reader->trace->catalog, call->api).data, "Async");
}

// Work comes just after its call, so a later moment shows that a launch had none.
static void pass_launch(struct reader *reader, uint64_t now_ns) {
    struct maybe launch_ns = reader->unanswered_ns;
    if (!launch_ns.known || launch_ns.value == now_ns)
        return;
    reader->unanswered_ns.known = false;
    reader->doubtful = true;
    reader->breakdown->unanswered +=
        coverage_has_kernels(reader->trace, launch_ns.value, launch_ns.value + 1);
}

static void take_call(struct reader *reader, const struct visit *visit) {
    const struct record_call *call = &visit->row->record.call;
    if (visit->row->timing != TIMING_GOOD)
        return;
    host_log_call(&reader->tracer.host, call, word_of(reader, call->api));
    if (call->status || call->flags & CALL_CAPTURED)
        return;
    stream_waits_call(&reader->waits, call);
    if (call->category == CALL_LAUNCH && call->correlation &&
        call->start_ns >= reader->launching.return_ns)
        reader->unanswered_ns = known(visit->time_ns);
    if (blocks(reader, call))
        take_block(reader,
                   &(struct launch){call->start_ns, call->duration_ns, call->thread, call->api,
                                    call->stack, call->category, call->flags},
                   visit->path);
}

static uint32_t device_of(struct reader *reader, uint16_t ordinal) {
    size_t index = idmap_add(&reader->ordinals, ordinal);
    if (index == reader->devices.count)
        *LIST_ADD(reader->devices) =
            (struct device_account){.setting = &reader->setting,
                                    .sums = {.rank = reader->trace->rank, .device = ordinal},
                                    .step_times = index ? NULL : &reader->tracer.step_times};
    return (uint32_t)index;
}

static struct gpu_work work_of(struct reader *reader, const struct merged *row) {
    const struct launch *launch = &row->launch;
    uint64_t start_ns = work_start_ns(row);
    struct gpu_work work = {.stint = {start_ns, start_ns + work_duration_ns(row), launch->start_ns,
                                      capped_sum(launch->start_ns, launch->duration_ns)}};
    if (row->kind == RECORD_KERNEL) {
        const struct record_kernel *kernel = &row->record.kernel;
        work.activity =
            activity_of_kernel(&reader->activities, &reader->trace->catalog, kernel->name);
        work.word = word_of(reader, kernel->name);
        work.device = device_of(reader, kernel->device);
        work.stream = kernel->stream;
        return work;
    }
    const struct record_transfer *transfer = &row->record.transfer;
    work.activity = ACTIVITY_COPY;
    work.word = paths_word(&reader->breakdown->paths,
                           text_of(words_transfer(transfer->direction, transfer->flags)));
    work.device = device_of(reader, transfer->device);
    work.stream = transfer->stream;
    return work;
}

static void end_launching(struct reader *reader) {
    struct launching *launching = &reader->launching;
    if (!launching->delay_ns.known)
        return;
    distribution_add(&reader->breakdown->launch_delays_ns, launching->delay_ns.value);
    distribution_add(&reader->breakdown->queue_depths, launching->depth);
    launching->delay_ns.known = false;
}

static uint64_t correlation_of(const struct merged *row) {
    return row->kind == RECORD_KERNEL ? row->record.kernel.correlation
                                      : row->record.transfer.correlation;
}

static struct holdup collect_holdup(struct reader *reader, uint32_t thread) {
    struct holdup *slot = holdup_of(reader, thread), holdup = *slot;
    *slot = (struct holdup){0};
    return holdup;
}

// A copy blocks if it is staged through pageable memory, or if its call outlasted it.
static void begin_launching(struct reader *reader, const struct visit *visit,
                            struct launched_work *launched) {
    const struct merged *row = visit->row;
    const struct stint *stint = &launched->work.stint;
    struct device_account *device = &reader->devices.items[launched->work.device];
    turn_queue *starts = &device->starts;
    while (queue_next_ns(starts) <= stint->call_ns)
        device->queued_calls -= queue_take(starts).value;
    if (device->queued_calls >= FULL_QUEUE_CALLS && row->launch.duration_ns >= STALLED_CALL_NS)
        host_log_block(&reader->tracer.host, row->launch.thread, stint->call_ns, stint->return_ns);
    reader->launching =
        (struct launching){correlation_of(row), stint->return_ns, known(FOREVER), starts->count,
                           collect_holdup(reader, row->launch.thread)};
    host_log_launch(&reader->tracer.host, &row->launch);
    if (row->kind == RECORD_TRANSFER && row->launch.category == CALL_COPY &&
        (row->record.transfer.flags & GPU_PAGEABLE || stint->end_ns <= stint->return_ns)) {
        take_block(reader, &row->launch, visit->path);
        launched->own_holdup = collect_holdup(reader, row->launch.thread);
    }
}

static void take_launch(struct reader *reader, const struct visit *visit,
                        struct launched_work *launched) {
    const struct stint *stint = &launched->work.stint;
    struct launching *launching = &reader->launching;
    bool first = correlation_of(visit->row) != launching->correlation;
    if (first) {
        end_launching(reader);
        begin_launching(reader, visit, launched);
    }
    launched->holdup = launching->holdup;
    launching->delay_ns.value =
        lesser(launching->delay_ns.value, floored_difference(stint->start_ns, stint->return_ns));
    struct device_account *device = &reader->devices.items[launched->work.device];
    if (device->starts.count == WAITING_LIMIT)
        device->queued_calls -= queue_take(&device->starts).value;
    queue_add(&device->starts, (struct turn){stint->start_ns, 0, first});
    device->queued_calls += first;
}

static void take_work(struct reader *reader, const struct visit *visit) {
    struct launched_work launched = {.work = work_of(reader, visit->row),
                                     .period = (uint32_t)reader->setting.periods.count - 1};
    struct gpu_work *work = &launched.work;
    struct device_account *device = &reader->devices.items[work->device];
    reader->unanswered_ns.known = false;
    if (visit->row->timing != TIMING_GOOD) {
        reader->breakdown->untimed++;
        device->doubtful = true;
        return;
    }
    work->doubtful = reader->doubtful || device->doubtful;
    reader->doubtful = device->doubtful = false;
    work->waits =
        stream_waits_take(&reader->waits, work->stream, correlation_of(visit->row), &work->stint);
    if (work->stint.call_ns)
        take_launch(reader, visit, &launched);
    device_announce(device, &launched);
    if (!reader->vacant.count) {
        LIST_RESERVE(reader->waiting, reader->waiting.count + 1);
        *LIST_ADD(reader->vacant) = (uint32_t)reader->waiting.count++;
    }
    uint32_t place = reader->vacant.items[--reader->vacant.count];
    reader->waiting.items[place] = launched;
    queue_add(&reader->starts, (struct turn){work->stint.start_ns, reader->launched++, place});
}

static void start_next(struct reader *reader) {
    uint32_t place = queue_take(&reader->starts).value;
    struct launched_work *launched = &reader->waiting.items[place];
    struct stint *stint = &launched->work.stint;
    reader->breakdown->disordered += stint->start_ns < reader->started_ns;
    reader->started_ns = stint->start_ns = greater(stint->start_ns, reader->started_ns);
    stint->end_ns = greater(stint->end_ns, stint->start_ns);
    struct await await = critical_add(&reader->tracer, &launched->work);
    device_take(&reader->devices.items[launched->work.device], launched, await);
    critical_settle(&reader->tracer, stint);
    *LIST_ADD(reader->vacant) = place;
}

static void take_visit(struct reader *reader, const struct visit *visit) {
    while (reader->starts.count >= WAITING_LIMIT ||
           capped_sum(queue_next_ns(&reader->starts), WALK_SKEW_NS) < visit->time_ns)
        start_next(reader);
    pass_launch(reader, visit->time_ns);
    if (visit->kind == VISIT_WORK)
        take_work(reader, visit);
    else if (visit->kind == VISIT_CALL)
        take_call(reader, visit);
    else
        host_log_scope(&reader->tracer.host, visit);
    if (visit->kind == VISIT_TURN)
        take_turn(reader, visit);
}

static void finish(struct reader *reader) {
    pass_launch(reader, FOREVER);
    end_launching(reader);
    while (reader->starts.count)
        start_next(reader);
    for (size_t i = 0; i < reader->devices.count; i++)
        device_finish(&reader->devices.items[i]);
    critical_finish(&reader->tracer);
    stream_waits_close(&reader->waits);
    sites_free(&reader->sites);
    idmap_free(&reader->ordinals);
    idmap_free(&reader->threads);
    void *lists[] = {reader->setting.periods.items, reader->words.items,   reader->activities.items,
                     reader->devices.items,         reader->holdups.items, reader->waiting.items,
                     reader->vacant.items,          reader->starts.items};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        free(lists[i]);
}

void breakdown_read(struct breakdown *breakdown, struct trace *trace,
                    const struct selection *selection, const struct spent_visitor *visitor) {
    struct selection joined = selection_joining_steps(selection, trace);
    selection = &joined;
    struct reader reader = {
        .setting = {.breakdown = breakdown, .selection = selection, .visitor = visitor},
        .breakdown = breakdown,
        .trace = trace,
        .sites = {.trace = trace, .paths = &breakdown->paths},
        .tracer = {.path = &breakdown->critical,
                   .selection = selection,
                   .host.paths = &breakdown->paths},
    };
    stream_waits_open(&reader.waits, trace, selection);
    *LIST_ADD(reader.setting.periods) = (struct period){0};
    struct walk *walk = walk_open(trace, selection, &breakdown->paths, WALK_SCOPES | WALK_CALLS);
    for (const struct visit *visit; (visit = walk_next(walk));) {
        take_visit(&reader, visit);
        if (visitor && visitor->watch)
            visitor->watch(visitor->context, visit);
    }
    walk_close(walk);
    finish(&reader);
    free(joined.step_times.items);
}
