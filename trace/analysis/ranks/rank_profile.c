#include "trace/analysis/ranks/rank_profile.h"

#include "trace/analysis/busy.h"
#include "trace/analysis/coverage.h"
#include "trace/analysis/step_cost.h"

struct traced_step {
    uint64_t start_ns, end_ns, number;
};

struct reader {
    struct rank_profile *profile;
    struct exchanges *exchanges;
    LIST(struct traced_step) steps;
    pair_list starts; // of those, with their indexes
    struct distribution launches;
    struct busy busy;
    struct idmap senders; // communicators
    struct sensors sensors;
};

// The first step holds the job's start, which tells nothing about the others.
static void add_step(void *context, const struct step_row *row) {
    struct reader *reader = context;
    if (!row->duration_ns.known || row->group == STEPS_PARTLY_TRACED || !row->number)
        return;
    distribution_add(&reader->launches, row->launches);
    const struct maybe *phases = row->phases.times_ns;
    const uint64_t parts[STEP_SUMS] = {[SUM_STEPS] = 1,
                                       [SUM_TIME] = row->duration_ns.value,
                                       [SUM_SYNC] = row->sync_ns.value,
                                       [SUM_PHASED] = row->phases.source != PHASES_UNKNOWN,
                                       [SUM_FORWARD] = phases[STEP_PHASE_FORWARD].value,
                                       [SUM_BACKWARD] = phases[STEP_PHASE_BACKWARD].value,
                                       [SUM_OPTIMIZER] = phases[STEP_PHASE_OPTIMIZER].value,
                                       [SUM_REST] = phases[STEP_PHASE_REST].value};
    reader->profile->costs[row->group] |= row->cost & (COST_TRACED - 1);
    uint64_t *sums = reader->profile->sums[row->group][row->number % HANDS];
    for (size_t i = 0; i < STEP_SUMS; i++)
        capped_add(&sums[i], parts[i]);
    if (row->group != STEPS_TRACED)
        return;
    *LIST_ADD(reader->starts) = (struct pair){row->start_ns, reader->steps.count};
    *LIST_ADD(reader->steps) = (struct traced_step){
        row->start_ns, capped_sum(row->start_ns, row->duration_ns.value), row->number};
}

static void read_steps(struct reader *reader, struct trace *trace,
                       const struct selection *selection) {
    static const enum step_group best_first[] = {STEPS_UNTRACED, STEPS_TRACED, STEPS_PARTLY_TRACED};
    struct rank_profile *profile = reader->profile;
    struct step_times times = {0};
    struct rollups rollups;
    rollups_read(&rollups, trace);
    steps_read(&times, trace, selection, &rollups,
               &(struct step_visitor){.visit = add_step, .context = reader});
    profile->steps = times.count;
    profile->traced_steps = reader->steps.count;
    for (size_t i = 0; i < COUNT_OF(best_first) && !profile->step_ns.known; i++) {
        profile->group = best_first[i];
        profile->step_ns = distribution_spread(&times.groups[profile->group].durations_ns).median;
    }
    profile->launches = distribution_spread(&reader->launches).median;
    distribution_free(&reader->launches);
    rollups_free(&rollups);
    steps_free(&times);
}

// Work that was launched in one step, or between the same two. Neighbouring rows mostly share that.
struct stay {
    struct traced_step time; // its number is one more than the step's, or 0
    uint64_t work_ns;
};

static void leave_stay(struct reader *reader, struct stay *stay, enum step_sum which) {
    uint64_t *sum = &reader->profile->sums[STEPS_TRACED][(stay->time.number - 1) % HANDS][which];
    if (stay->time.number)
        capped_add(sum, stay->work_ns);
    stay->work_ns = 0;
}

static struct traced_step time_around(const struct reader *reader, uint64_t time_ns) {
    const struct traced_step *steps = reader->steps.items;
    size_t after = pairs_search(&reader->starts, capped_sum(time_ns, 1));
    struct traced_step before = after ? steps[after - 1] : (struct traced_step){0};
    if (time_ns < before.end_ns)
        return (struct traced_step){before.start_ns, before.end_ns, before.number + 1};
    return (struct traced_step){before.end_ns,
                                after < reader->steps.count ? steps[after].start_ns : FOREVER, 0};
}

static inline void move_stay(struct reader *reader, struct stay *stay, enum step_sum which,
                             uint64_t time_ns) {
    if (time_ns >= stay->time.start_ns && time_ns < stay->time.end_ns)
        return;
    leave_stay(reader, stay, which);
    stay->time = time_around(reader, time_ns);
}

static void add_kernels(struct reader *reader, const struct cursor *cursor) {
    const struct batch *batch = &cursor->batch;
    const uint64_t *names = batch->columns[COLUMN_kernel_name];
    const uint64_t *durations_ns = batch->columns[COLUMN_kernel_duration_ns];
    struct catalog *catalog = &cursor->trace->catalog;
    struct stay stay = {0};
    for (size_t i = 0; i < cursor->picks.count; i++) {
        size_t row = cursor->picks.items[i].row;
        if (cursor->picks.items[i].timing != TIMING_GOOD)
            continue;
        move_stay(reader, &stay, SUM_KERNELS, batch_anchor_ns(batch, row));
        if (activity_of_kernel(&reader->busy.activities, catalog, names[row]) == ACTIVITY_COMPUTE)
            capped_add(&stay.work_ns, durations_ns[row]);
        else
            exchanges_add_kernel(reader->exchanges, cursor, row, stay.time.number);
    }
    leave_stay(reader, &stay, SUM_KERNELS);
}

static void add_uploads(struct reader *reader, const struct cursor *cursor) {
    const struct batch *batch = &cursor->batch;
    struct stay stay = {0};
    for (size_t i = 0; i < cursor->picks.count; i++) {
        struct pick pick = cursor->picks.items[i];
        if (pick.timing != TIMING_GOOD ||
            batch->columns[COLUMN_transfer_direction][pick.row] != TRANSFER_HOST_TO_DEVICE)
            continue;
        uint64_t duration_ns = batch->columns[COLUMN_transfer_duration_ns][pick.row];
        move_stay(reader, &stay, SUM_UPLOADS, batch_anchor_ns(batch, pick.row));
        capped_add(&stay.work_ns, duration_ns);
        capped_add(&reader->profile->upload_ns, duration_ns);
    }
    leave_stay(reader, &stay, SUM_UPLOADS);
}

// A slice at a time, so that the second look finds its rows in the processor's cache.
static void add_work(struct reader *reader, const struct cursor *cursor) {
    enum { SLICE = 2048 };
    struct cursor slice = *cursor;
    for (size_t at = 0; at < cursor->picks.count; at += SLICE) {
        slice.picks.items = cursor->picks.items + at;
        slice.picks.count = lesser(SLICE, cursor->picks.count - at);
        busy_add(&reader->busy, &slice);
        (slice.batch.kind == RECORD_KERNEL ? add_kernels : add_uploads)(reader, &slice);
    }
}

static void add_traffic(struct reader *reader, const struct batch *batch) {
    for (size_t row = 0; row < batch->rows; row++)
        if (batch->columns[COLUMN_traffic_sends][row] ||
            batch->columns[COLUMN_traffic_receives][row])
            idmap_add(&reader->senders, batch->columns[COLUMN_traffic_communicator][row]);
}

static void read_events(struct reader *reader, struct trace *trace,
                        const struct selection *selection) {
    struct busy *busy = &reader->busy;
    struct cursor cursor;
    bool seen = false;
    cursor_open(&cursor, trace,
                KINDS_GPU | KIND(COLLECTIVE) | KIND(TRAFFIC) | KIND(SENSOR) | WITHOUT_SHAPES,
                selection);
    while (cursor_next(&cursor)) {
        enum record_kind kind = cursor.batch.kind;
        if (kind == RECORD_COLLECTIVE) {
            exchanges_add_calls(reader->exchanges, &cursor);
        } else if (kind == RECORD_TRAFFIC) {
            add_traffic(reader, &cursor.batch);
        } else if (kind == RECORD_SENSOR) {
            sensors_add(&reader->sensors, &cursor);
        } else {
            add_work(reader, &cursor);
            seen |= cursor.picks.count > 0;
        }
    }
    cursor_close(&cursor);
    bool timed = busy->devices.count > 0;
    busy_finish(busy, trace, selection);
    reader->profile->timed = timed || (!seen && coverage_of(selection).gpu);
    reader->profile->split = occupation_split(&busy->occupation);
    reader->profile->device = busy->busiest;
}

// Neighbours in a pipeline send to each other, so a place among senders stands for a stage.
static uint64_t stage_of(struct reader *reader, const struct catalog *catalog) {
    struct maybe told = text_number(catalog_meta(catalog, "pp"));
    if (told.known)
        return told.value + 1;
    const struct exchanges *exchanges = reader->exchanges;
    uint64_t stage = 0;
    for (size_t i = 0; i < catalog->communicators.count; i++) {
        const struct record_communicator *on = &catalog->communicators.items[i];
        if (idmap_find(&exchanges->pairwise, on->number) != IDMAP_ABSENT ||
            (idmap_find(&reader->senders, on->number) != IDMAP_ABSENT &&
             idmap_find(&exchanges->all_to_all, on->number) == IDMAP_ABSENT))
            stage = stage * 65599 + on->rank + 1;
    }
    return stage;
}

static void name_device(struct rank_profile *profile, const struct catalog *catalog) {
    if (!profile->device.known && catalog->communicators.count)
        profile->device = known(catalog->communicators.items[0].device);
    else if (!profile->device.known && catalog->devices.count == 1)
        profile->device = known(catalog->devices.items[0].ordinal);
    const struct record_device *device = catalog_device(catalog, (unsigned)profile->device.value);
    if (device && profile->device.known) {
        profile->gpu_name = device->name.size ? device->name : text_of(NULL);
        profile->gpu_uuid = device->uuid.size ? device->uuid : text_of(NULL);
    }
}

void rank_profile_read(struct rank_profile *profile, struct exchanges *exchanges,
                       struct trace *trace, const struct selection *selection) {
    const struct catalog *catalog = &trace->catalog;
    struct reader reader = {.profile = profile, .exchanges = exchanges};
    *profile = (struct rank_profile){.rank = trace->rank,
                                     .pid = text_number(catalog_meta(catalog, "pid")),
                                     .host = catalog_meta(catalog, "host")};
    read_steps(&reader, trace, selection);
    read_events(&reader, trace, selection);
    exchanges_finish(exchanges, catalog);
    name_device(profile, catalog);
    if (profile->device.known)
        profile->condition = sensors_condition(&reader.sensors, profile->device.value,
                                               lesser(trace->last_ns.value, selection->to_ns));
    profile->complete = trace_is_complete(trace);
    profile->uses_nccl = exchanges->list.count > 0;
    for (size_t i = 0; i < catalog->communicators.count; i++)
        profile->uses_nccl |= catalog->communicators.items[i].size != 1;
    profile->stage = stage_of(&reader, catalog);
    profile->unplaced_sends = exchanges->unplaced_sends;
    free(reader.steps.items);
    free(reader.starts.items);
    idmap_free(&reader.senders);
    sensors_free(&reader.sensors);
}
