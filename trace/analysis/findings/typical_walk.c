// Goes through one sample in the host's order, and puts its calls and kernels under their topics.
#include "trace/analysis/findings/typical.h"

#include "trace/analysis/kernel_classes.h"
#include "trace/model/walk.h"

enum {
    PAUSE_LEAST_NS = 1000000,
    PAUSES_A_STEP = 20, // a pause is also at least this fraction of its step
    BATCH_LEAST_BYTES = 1024,
    READING_MOST_BYTES = 64 << 10,
    LONG_KERNEL_NS = 20000,
    FIRST_TENSOR_MAJOR = 7,
    LONG_SCOPES = 64,
    SCOPE_TRACED_NS = 20000, // each scope in a pause makes this much of it count as traced work
};

#define LOADER_WORDS "dataload data_load load_data get_batch next_batch iteratorgetnext"

// These are bound by memory, so tensor cores would not help.
#define VECTOR_WORDS "gemv gemmsn gemmk1 depthwise"

enum kernel_kind { KERNEL_UNSEEN, KERNEL_OTHER, KERNEL_COMMUNICATES, KERNEL_PLAIN_MATRIX };

struct long_scope {
    uint64_t start_ns, end_ns;
    uint32_t path;
};

// All the pauses since the last launch. The longest stands for their place.
struct pauses {
    uint64_t count, total_ns, idle_ns, untraced_ns, longest_ns, longest_start_ns;
    struct spot spot;
    bool labelled;
};

// The last call, if it was a copy between the host and a GPU.
struct last_copy {
    bool known, blocked;
    uint32_t thread;
    enum topic topic;
    struct spot spot;
    struct record_transfer transfer;
};

struct walker {
    struct typical *typical;
    const struct sample *sample;
    struct step_figures *steps;
    struct catalog *catalog;
    const struct visit *visit;
    struct step_figures *step; // NULL outside the sample's steps
    LIST(uint8_t) kinds;       // by the index of a name
    struct idmap launchers;    // threads

    uint64_t busy_until_ns; // the end of all GPU work so far
    uint64_t quiet_since_ns, step_end_ns;
    uint64_t quiet_idle_ns; // since then, before the copies of threads that launch nothing
    uint64_t answered_ns;   // the last launch whose work was seen
    uint64_t fed_bytes;     // copied to the GPU since the last launch
    struct pauses pauses;
    struct last_copy copy;

    LIST(uint64_t) entered_ns;      // by slot
    LIST(uint64_t) last_entered_ns; // by path
    struct long_scope left[LONG_SCOPES];
    size_t left_count, entered_count; // since the last call
};

static struct spot spot_of(const struct visit *visit, uint32_t stack, uint32_t name) {
    return (struct spot){
        .path = visit->path, .stack = stack, .name = name, .phase = visit->moment.phase};
}

static void add(struct walker *walker, size_t figure, uint64_t amount) {
    if (walker->step)
        capped_add(&walker->step->of[figure], amount);
}

static void sight(struct walker *walker, enum topic topic, uint64_t start_ns, uint64_t length_ns) {
    if (walker->step && length_ns > walker->step->longest[topic].duration_ns.value)
        walker->step->longest[topic] =
            (struct sighting){walker->visit->moment.step, known(start_ns), known(length_ns)};
}

static void blame(struct walker *walker, enum topic topic, struct spot spot, uint64_t time_ns,
                  uint64_t count) {
    add(walker, FIGURE_TOPIC_NS + topic, time_ns);
    add(walker, FIGURE_TOPIC_COUNT + topic, count);
    spot.topic = topic;
    if (walker->step)
        places_add(&walker->typical->places, spot, time_ns);
}

// A call or a kernel, whole.
static void blame_one(struct walker *walker, enum topic topic, struct spot spot, uint64_t start_ns,
                      uint64_t length_ns) {
    blame(walker, topic, spot, length_ns, 1);
    sight(walker, topic, start_ns, length_ns);
}

static bool is_under(const struct paths *paths, uint32_t path, const char *words) {
    for (; path != PATH_ROOT; path = paths->list.items[path].parent)
        if (name_has_one_of(paths_text(paths, paths->list.items[path].word), words))
            return true;
    return false;
}

// The innermost scope that holds most of a pause: one that was left in it, where inner ones go
// first, or else one around the call that ended it.
static uint32_t path_of_pause(const struct walker *walker, uint64_t length_ns) {
    ARRAY_EACH (const struct long_scope, scope, walker->left, walker->left_count)
        if (floored_difference(scope->end_ns, greater(scope->start_ns, walker->quiet_since_ns)) >
            length_ns / 2)
            return scope->path;
    const struct path *paths = walker->typical->breakdown.paths.list.items;
    uint32_t path = walker->visit->path;
    while (path != PATH_ROOT && path < walker->last_entered_ns.capacity &&
           walker->last_entered_ns.items[path] > walker->quiet_since_ns + length_ns / 2)
        path = paths[path].parent;
    return path;
}

static uint64_t idle_before(const struct walker *walker, uint64_t time_ns) {
    return floored_difference(time_ns, greater(walker->quiet_since_ns, walker->busy_until_ns));
}

static bool launches(const struct record_call *call) {
    return (call->category == CALL_LAUNCH || call->category == CALL_GRAPH_LAUNCH) &&
           !call->status && !(call->flags & CALL_CAPTURED);
}

// Another profiler that gives stacks traces each Python call, but not those of a loader's workers.
static uint64_t untraced_part(const struct walker *walker, uint32_t path, uint64_t length_ns) {
    const struct typical *typical = walker->typical;
    if (typical->places.sites.trace->imported &&
        walker->catalog->settings.record & RECORDS_STACKS &&
        !is_under(&typical->breakdown.paths, path, "multiprocessingdataloader"))
        return 0;
    return floored_difference(length_ns, walker->entered_count * SCOPE_TRACED_NS);
}

static void add_quiet(struct walker *walker, const struct record_call *call) {
    const struct visit *visit = walker->visit;
    if (!walker->sample && !walker->quiet_since_ns)
        walker->quiet_since_ns = visit->time_ns;
    uint64_t length_ns = floored_difference(visit->time_ns, walker->quiet_since_ns);
    uint64_t step_ns = visit->moment.step_end_ns - visit->moment.step_start_ns;
    struct spot spot = spot_of(visit, call->stack, 0);
    if (length_ns < greater(PAUSE_LEAST_NS, step_ns / PAUSES_A_STEP)) {
        uint64_t until_ns = visit->time_ns + (launches(call) ? call->duration_ns : 0);
        uint64_t idle_ns = idle_before(walker, until_ns);
        blame(walker, TOPIC_LAUNCH, spot, idle_ns, 0);
        sight(walker, TOPIC_LAUNCH, until_ns - idle_ns, idle_ns);
        return;
    }
    struct pauses *pauses = &walker->pauses;
    pauses->count++;
    pauses->total_ns += length_ns;
    pauses->idle_ns +=
        lesser(length_ns, walker->quiet_idle_ns + idle_before(walker, visit->time_ns));
    spot.path = path_of_pause(walker, length_ns);
    pauses->untraced_ns += untraced_part(walker, spot.path, length_ns);
    if (length_ns <= pauses->longest_ns)
        return;
    pauses->spot = spot;
    pauses->longest_ns = length_ns;
    pauses->longest_start_ns = walker->quiet_since_ns;
    pauses->labelled = is_under(&walker->typical->breakdown.paths, spot.path, LOADER_WORDS);
}

static void add_launch(struct walker *walker) {
    const struct pauses *pauses = &walker->pauses;
    bool data = pauses->count && (pauses->labelled || walker->fed_bytes >= BATCH_LEAST_BYTES);
    enum topic topic = data ? TOPIC_DATA : TOPIC_PAUSE;
    blame(walker, topic, pauses->spot, pauses->idle_ns, pauses->count);
    sight(walker, topic, pauses->longest_start_ns, pauses->longest_ns);
    add(walker, FIGURE_DATA_NS, data ? pauses->total_ns : 0);
    add(walker, FIGURE_UNTRACED_NS, pauses->untraced_ns);
    add(walker, FIGURE_DATA_BYTES, data ? walker->fed_bytes : 0);
    add(walker, FIGURE_LAUNCHES, 1);
    walker->pauses = (struct pauses){0};
    walker->fed_bytes = 0;
}

static void add_blocking_copy(struct walker *walker, uint64_t blocked_ns) {
    struct last_copy *copy = &walker->copy;
    blame(walker, copy->topic, copy->spot, blocked_ns, !copy->blocked);
    sight(walker, copy->topic, walker->visit->time_ns, blocked_ns);
    if (!copy->blocked && copy->topic == TOPIC_COPY) {
        add(walker, FIGURE_COPY_BYTES, copy->transfer.bytes);
        add(walker, FIGURE_PAGEABLE_BYTES,
            copy->transfer.flags & GPU_PAGEABLE ? copy->transfer.bytes : 0);
        add(walker, FIGURE_COPY_NS, copy->transfer.duration_ns);
    }
    copy->blocked = true;
}

// A thread that launches nothing holds nothing up by waiting: a loader's, or a watchdog's.
static void add_call(struct walker *walker, const struct record_call *call) {
    if (launches(call))
        idmap_add(&walker->launchers, call->thread);
    if (call->category == CALL_OTHER ||
        idmap_find(&walker->launchers, call->thread) == IDMAP_ABSENT)
        return;
    struct spot spot = spot_of(walker->visit, call->stack, call->api);
    add_quiet(walker, call);
    if (launches(call))
        add_launch(walker);
    else if (call->category == CALL_SYNC && walker->copy.known &&
             walker->copy.thread == call->thread)
        add_blocking_copy(walker, call->duration_ns);
    else if (call->category == CALL_SYNC)
        blame_one(walker, TOPIC_SYNC, spot, call->start_ns, call->duration_ns);
    else if (call->category == CALL_ALLOCATE || call->category == CALL_FREE)
        blame_one(walker, TOPIC_ALLOCATION, spot, call->start_ns, call->duration_ns);
    walker->copy.known = false;
    walker->quiet_idle_ns = 0;
    walker->left_count = walker->entered_count = 0;
    walker->quiet_since_ns = greater(walker->quiet_since_ns, call->start_ns + call->duration_ns);
}

static void add_transfer(struct walker *walker, const struct merged *row) {
    const struct record_transfer *transfer = &row->record.transfer;
    bool to_host = transfer->direction == TRANSFER_DEVICE_TO_HOST;
    if (!to_host && transfer->direction != TRANSFER_HOST_TO_DEVICE) {
        add(walker, FIGURE_INNER_COPY_NS, transfer->duration_ns);
        return;
    }
    blame_one(walker, TOPIC_TRANSFER, spot_of(walker->visit, row->launch.stack, row->launch.api),
              transfer->start_ns, transfer->duration_ns);
    capped_add(&walker->fed_bytes, to_host ? 0 : transfer->bytes);
    if (row->launch.category != CALL_COPY ||
        idmap_find(&walker->launchers, row->launch.thread) == IDMAP_ABSENT)
        return;
    walker->copy = (struct last_copy){
        .known = true,
        .thread = row->launch.thread,
        .topic = to_host && transfer->bytes <= READING_MOST_BYTES ? TOPIC_SYNC : TOPIC_COPY,
        .spot = spot_of(walker->visit, row->launch.stack, row->launch.api),
        .transfer = *transfer};
    if (transfer->flags & GPU_PAGEABLE ||
        !name_has_one_of(catalog_name(walker->catalog, row->launch.api), "async"))
        add_blocking_copy(walker, row->launch.duration_ns);
}

static enum kernel_kind kind_of(struct walker *walker, uint32_t id) {
    size_t index = catalog_name_index(walker->catalog, id);
    LIST_RESERVE(walker->kinds, index + 1);
    if (walker->kinds.items[index] == KERNEL_UNSEEN) {
        struct text name = catalog_name(walker->catalog, id);
        enum kernel_class class = kernel_class_of(name);
        bool plain = class == CLASS_MATRIX_PLAIN && !name_has_one_of(name, VECTOR_WORDS);
        walker->kinds.items[index] = class == CLASS_COMMUNICATION ? KERNEL_COMMUNICATES
                                     : plain                      ? KERNEL_PLAIN_MATRIX
                                                                  : KERNEL_OTHER;
    }
    return walker->kinds.items[index];
}

// A small grid counts by the part of the device that it leaves unused.
static void add_kernel(struct walker *walker, const struct merged *row) {
    const struct record_kernel *kernel = &row->record.kernel;
    const struct record_device *device = catalog_device(walker->catalog, kernel->device);
    struct spot spot = spot_of(walker->visit, row->launch.stack, kernel->name);
    enum kernel_kind kind = kind_of(walker, kernel->name);
    uint64_t time_ns = kernel->duration_ns, room = device ? device->multiprocessors : 0;
    double blocks = (double)kernel->grid_x * kernel->grid_y * kernel->grid_z;
    if (kind == KERNEL_COMMUNICATES) {
        blame_one(walker, TOPIC_COMMUNICATION, spot, kernel->start_ns, time_ns);
        return;
    }
    add(walker, FIGURE_KERNELS, 1);
    add(walker, FIGURE_KERNEL_NS, time_ns);
    walker->typical->has_grids |= room && blocks > 0;
    walker->typical->multiprocessors = greater(walker->typical->multiprocessors, room);
    bool has_tensor_cores = !device || !device->major || device->major >= FIRST_TENSOR_MAJOR;
    if (time_ns < TINY_KERNEL_NS) {
        blame_one(walker, TOPIC_TINY, spot, kernel->start_ns, time_ns);
    } else if (time_ns >= LONG_KERNEL_NS && kind == KERNEL_PLAIN_MATRIX && has_tensor_cores) {
        blame_one(walker, TOPIC_PLAIN_MATRIX, spot, kernel->start_ns, time_ns);
    } else if (time_ns >= LONG_KERNEL_NS && blocks > 0 && 2 * blocks <= (double)room) {
        blame(walker, TOPIC_SMALL_GRID, spot,
              time_ns - ratio_of((uint64_t)blocks, room, time_ns).value, 1);
        sight(walker, TOPIC_SMALL_GRID, kernel->start_ns, time_ns);
    }
}

static void add_work(struct walker *walker, const struct merged *row) {
    struct step_figures *step = walker->step;
    bool launched =
        row->launch.category == CALL_LAUNCH || row->launch.category == CALL_GRAPH_LAUNCH;
    if (step) {
        step->untimed += row->timing != TIMING_GOOD;
        step->work_without_call += row->kind == RECORD_KERNEL && !row->launch.start_ns;
        step->launches_with_work += launched && row->launch.start_ns != walker->answered_ns;
    }
    walker->answered_ns = row->launch.start_ns;
    if (row->timing != TIMING_GOOD)
        return;
    if (idmap_find(&walker->launchers, row->launch.thread) == IDMAP_ABSENT)
        walker->quiet_idle_ns += idle_before(walker, work_start_ns(row));
    walker->busy_until_ns =
        greater(walker->busy_until_ns, work_start_ns(row) + work_duration_ns(row));
    (row->kind == RECORD_KERNEL ? add_kernel : add_transfer)(walker, row);
}

static void leave(struct walker *walker) {
    const struct visit *visit = walker->visit;
    uint64_t start_ns = walker->entered_ns.items[visit->slot];
    if (visit->time_ns - start_ns >= PAUSE_LEAST_NS / 2 && walker->left_count < LONG_SCOPES)
        walker->left[walker->left_count++] =
            (struct long_scope){start_ns, visit->time_ns, visit->path};
}

// Time between steps is no step's pause: a server may be waiting for a request.
static void turn(struct walker *walker, const struct moment *moment) {
    if (!moment->step.known || moment->step_end_ns == walker->step_end_ns)
        return;
    if (moment->step_start_ns > walker->step_end_ns)
        walker->quiet_since_ns = greater(walker->quiet_since_ns, moment->step_start_ns);
    walker->step_end_ns = moment->step_end_ns;
}

static void take(struct walker *walker) {
    const struct visit *visit = walker->visit;
    if (visit->kind == VISIT_TURN) {
        turn(walker, &visit->moment);
    } else if (visit->kind == VISIT_ENTER) {
        struct typical *typical = walker->typical;
        typical->has_operators |=
            typical->breakdown.paths.list.items[visit->path].kind == PATH_OPERATOR;
        walker->entered_count++;
        LIST_RESERVE(walker->last_entered_ns, (size_t)visit->path + 1);
        walker->last_entered_ns.items[visit->path] = visit->time_ns;
        LIST_RESERVE(walker->entered_ns, (size_t)visit->slot + 1);
        walker->entered_ns.items[visit->slot] = visit->time_ns;
    } else if (visit->kind == VISIT_LEAVE) {
        leave(walker);
    } else if (visit->kind == VISIT_WORK) {
        add_work(walker, visit->row);
    } else if (visit->row->timing == TIMING_GOOD) {
        add_call(walker, &visit->row->record.call);
    }
}

struct walker *typical_walk_start(struct typical *typical, const struct sample *sample,
                                  struct step_figures steps[SAMPLE_STEPS]) {
    struct walker *walker = heap_zeroed(1, sizeof *walker);
    *walker = (struct walker){.typical = typical,
                              .sample = sample,
                              .steps = steps,
                              .catalog = &typical->places.sites.trace->catalog};
    return walker;
}

void typical_walk_take(struct walker *walker, const struct visit *visit) {
    struct maybe number = visit->moment.step;
    const struct sample *sample = walker->sample;
    uint64_t index = sample ? number.value - sample->steps[0].number : 0;
    walker->visit = visit;
    walker->step =
        !sample || (number.known && index < sample->count) ? &walker->steps[index] : NULL;
    take(walker);
}

void typical_walk_stop(struct walker *walker) {
    idmap_free(&walker->launchers);
    free(walker->kinds.items);
    free(walker->entered_ns.items);
    free(walker->last_entered_ns.items);
    free(walker);
}
