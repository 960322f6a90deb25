#include "trace/analysis/busy.h"

enum { TIDY_LEAST = 4096, OPEN_LIMIT = 1 << 18 };

static struct busy_device *device_of(struct busy *busy, uint64_t ordinal) {
    size_t index = idmap_add(&busy->ordinals, ordinal);
    if (index == busy->devices.count)
        *LIST_ADD(busy->devices) = (struct busy_device){.to_ns = FOREVER};
    return &busy->devices.items[index];
}

static void count_work(struct busy_device *device, const struct selection *selection,
                       const struct busy_work *work) {
    const struct stint *stint = &work->stint;
    if (sweep_breaks_at(&device->sweep, stint)) {
        sweep_resume(&device->sweep, selection, stint, &device->occupation);
    } else {
        device->late_ns += stint_late_ns(stint, device->sweep.busy_until_ns);
        sweep_to(&device->sweep, stint->start_ns, &device->occupation);
    }
    sweep_add(&device->sweep, work->activity, stint->end_ns);
}

static void make_room(struct busy_device *device, size_t more) {
    LIST_WIDEN(device->open, device->open.count + more);
    LIST_WIDEN(device->starts, device->open.capacity);
}

static inline void keep_open(struct busy_device *device, struct busy_work work) {
    size_t index = device->open.count++;
    device->open.items[index] = work;
    device->starts.items[index] = (struct pair){work.stint.start_ns, index};
}

// Counts the work that starts before `settled_ns`.
static void tidy(struct busy *busy, struct busy_device *device, const struct selection *selection,
                 uint64_t settled_ns) {
    busy_list *open = &device->open;
    device->starts.count = open->count;
    pairs_sort(&device->starts, &busy->scratch);
    const struct pair *order = device->starts.items;
    size_t counted = 0, kept = 0;
    for (; counted < open->count && order[counted].key < settled_ns; counted++)
        count_work(device, selection, &open->items[order[counted].value]);
    if (open->count - counted > OPEN_LIMIT)
        device->to_ns = order[counted + OPEN_LIMIT].key + 1;
    LIST_WIDEN(busy->kept, open->count - counted);
    for (size_t i = counted; i < open->count && order[i].key < device->to_ns; i++)
        busy->kept.items[kept++] = open->items[order[i].value];
    open->count = 0;
    for (size_t i = 0; i < kept; i++)
        keep_open(device, busy->kept.items[i]);
    device->tidy_count = kept;
    device->tidy_ns = settled_ns;
}

// Until more is settled, tidying can only put work off.
static bool is_untidy(const struct busy_device *device, uint64_t settled_ns) {
    return device->open.count > 2 * device->tidy_count + TIDY_LEAST &&
           (settled_ns != device->tidy_ns || device->open.count > OPEN_LIMIT);
}

static void widen_reach(struct busy_device *device, uint32_t index, const struct stint *stint) {
    LIST_RESERVE(device->reach, (size_t)index + 1);
    struct pair *reach = &device->reach.items[index];
    reach->key = reach->value ? lesser(reach->key, stint->start_ns) : stint->start_ns;
    reach->value = greater(reach->value, stint->end_ns);
}

void busy_add(struct busy *busy, const struct cursor *cursor) {
    const struct batch *batch = &cursor->batch;
    const uint64_t *start_ns = batch->columns[0], *duration_ns = batch->columns[1];
    bool kernels = batch->kind == RECORD_KERNEL;
    const uint64_t *ordinals =
        kernels ? batch->columns[COLUMN_kernel_device] : batch->columns[COLUMN_transfer_device];
    struct busy_device *device = NULL;
    uint64_t ordinal = 0;
    for (size_t i = 0; i < cursor->picks.count; i++) {
        struct pick pick = cursor->picks.items[i];
        if (pick.timing != TIMING_GOOD)
            continue;
        if (!device || ordinal != ordinals[pick.row])
            device = device_of(busy, ordinal = ordinals[pick.row]);
        if (is_untidy(device, batch->settled_ns))
            tidy(busy, device, cursor->selection, batch->settled_ns);
        if (device->open.count == device->open.capacity)
            make_room(device, busy->devices.count == 1 ? cursor->batch.rows - pick.row : 1);
        struct stint stint = {start_ns[pick.row], start_ns[pick.row] + duration_ns[pick.row],
                              batch->call_ns[pick.row], batch->return_ns[pick.row]};
        widen_reach(device, pick.stretch, &stint);
        if (stint.start_ns < device->from_ns || stint.start_ns >= device->to_ns)
            continue;
        enum activity activity =
            kernels ? activity_of_kernel(&busy->activities, &cursor->trace->catalog,
                                         batch->columns[COLUMN_kernel_name][pick.row])
                    : ACTIVITY_COPY;
        keep_open(device, (struct busy_work){stint, activity});
    }
}

// True if some device has put work off.
static bool end_pass(struct busy *busy, const struct selection *selection) {
    bool again = false;
    for (size_t i = 0; i < busy->devices.count; i++) {
        struct busy_device *device = &busy->devices.items[i];
        tidy(busy, device, selection, FOREVER);
        again |= device->to_ns != FOREVER;
        device->from_ns = device->to_ns;
        device->to_ns = FOREVER;
    }
    return again;
}

static void close_device(struct busy *totals, struct busy_device *device) {
    sweep_to(&device->sweep, device->sweep.busy_until_ns, &device->occupation);
    occupation_merge(&totals->occupation, &device->occupation);
    capped_add(&totals->late_ns, device->late_ns);
    for (unsigned mix = MIX_IDLE + 1; mix < MIXES; mix++)
        capped_add(&totals->busy_ns, device->occupation.mix_ns[mix]);
    const pair_list *reach = &device->reach;
    for (size_t i = 0; i < reach->capacity; i++)
        capped_add(&totals->span_ns, reach->items[i].value - reach->items[i].key);
    free(reach->items);
    free(device->open.items);
    free(device->starts.items);
}

void busy_finish(struct busy *busy, struct trace *trace, const struct selection *selection) {
    struct cursor cursor;
    cursor_open(&cursor, trace, KINDS_GPU, selection);
    for (; end_pass(busy, selection); cursor_rewind(&cursor))
        while (cursor_next(&cursor))
            busy_add(busy, &cursor);
    cursor_close(&cursor);

    struct busy totals = {0};
    for (uint64_t i = 0, most_ns = 0; i < busy->devices.count; i++) {
        uint64_t before_ns = totals.busy_ns;
        close_device(&totals, &busy->devices.items[i]);
        if (totals.busy_ns - before_ns > most_ns) {
            most_ns = totals.busy_ns - before_ns;
            totals.busiest = known(busy->ordinals.keys.items[i]);
        }
    }
    free(busy->devices.items);
    free(busy->activities.items);
    free(busy->kept.items);
    free(busy->scratch.items);
    idmap_free(&busy->ordinals);
    *busy = totals;
}
