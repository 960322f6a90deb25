#include "trace/analysis/memory/levels.h"

#include <stdio.h>

struct peak peak_at(uint64_t bytes, uint64_t time_ns) {
    return (struct peak){known(bytes), known_if(time_ns > 0, time_ns), false};
}

void peak_raise(struct peak *peak, struct peak other) {
    bool earlier =
        other.bytes.value == peak->bytes.value && other.time_ns.value < peak->time_ns.value;
    if (other.bytes.known &&
        (!peak->bytes.known || other.bytes.value > peak->bytes.value || earlier))
        *peak = other;
}

struct words peak_words(const struct peak *peak) {
    struct words words;
    snprintf(words.text, sizeof words.text, "%s%.32s", peak->at_most ? "at most " : "",
             words_maybe(words_bytes, peak->bytes).text);
    return words;
}

struct levels *levels_of(struct device_levels *all, unsigned device) {
    if (all->list.count && all->list.items[0].device == device)
        return all->list.items;
    size_t index = idmap_add(&all->devices, device);
    if (index == all->list.count)
        LIST_ADD(all->list)->device = device;
    return &all->list.items[index];
}

const struct levels *levels_find(const struct device_levels *all, unsigned device) {
    size_t index = idmap_find(&all->devices, device);
    return index == IDMAP_ABSENT ? NULL : &all->list.items[index];
}

struct levels *levels_only_gpu(struct device_levels *all) {
    struct levels *only = NULL;
    for (size_t i = 0; i < all->list.count; i++) {
        if (all->list.items[i].device >= DEVICE_ALL)
            continue;
        if (only)
            return NULL;
        only = &all->list.items[i];
    }
    return only;
}

static struct peak sum_of(struct peak a, struct peak b) {
    if (!a.bytes.value || !b.bytes.value)
        return a.bytes.value || !b.bytes.known ? a : b;
    return (struct peak){known(capped_sum(a.bytes.value, b.bytes.value)), .at_most = true};
}

struct levels levels_of_gpus(const struct device_levels *all) {
    struct levels sum = {.device = DEVICE_ALL};
    for (size_t i = 0; i < all->list.count; i++) {
        const struct levels *levels = &all->list.items[i];
        if (levels->device >= DEVICE_ALL)
            continue;
        for (size_t level = 0; level < LEVEL_USED; level++)
            sum.of[level] = sum_of(sum.of[level], levels->of[level]);
        peak_raise(&sum.of[LEVEL_USED], levels->of[LEVEL_USED]);
    }
    const struct levels *together = levels_find(all, DEVICE_ALL);
    for (size_t level = 0; together && level < LEVEL_USED; level++) {
        bool sum_is_exact = sum.of[level].bytes.known && !sum.of[level].at_most;
        if (together->of[level].bytes.known && !(together->of[level].at_most && sum_is_exact))
            sum.of[level] = together->of[level];
    }
    return sum;
}

void levels_without_framework(struct levels *levels) {
    levels->of[LEVEL_ALLOCATED] = levels->of[LEVEL_RESERVED] = levels->of[LEVEL_CUDA];
}

// The columns of an event that moves a level.
struct moves {
    enum level level;
    unsigned device, total, bytes, freed;
};

// The level was higher just before a free, which matters if that is the first event.
static void add_event(struct device_levels *all, const struct batch *batch, struct moves moves,
                      size_t row) {
    const uint64_t *const *columns = batch->columns;
    struct peak *peaks = levels_of(all, (uint16_t)columns[moves.device][row])->of;
    uint64_t time_ns = columns[0][row], bytes = columns[moves.total][row];
    if (columns[moves.freed][row])
        peak_raise(&peaks[moves.level],
                   peak_at(capped_sum(bytes, columns[moves.bytes][row]), time_ns - 1));
    else
        peak_raise(&peaks[moves.level], peak_at(bytes, time_ns));
    if (moves.level == LEVEL_ALLOCATED && columns[COLUMN_tensor_reserved_bytes][row])
        peak_raise(&peaks[LEVEL_RESERVED],
                   peak_at(columns[COLUMN_tensor_reserved_bytes][row], time_ns));
}

void levels_add_events(struct device_levels *all, const struct cursor *cursor, uint64_t from_ns,
                       uint64_t to_ns) {
    static const struct moves tensors = {LEVEL_ALLOCATED, COLUMN_tensor_device,
                                         COLUMN_tensor_allocated_bytes, COLUMN_tensor_bytes,
                                         COLUMN_tensor_freed};
    static const struct moves allocations = {LEVEL_CUDA, COLUMN_allocation_device,
                                             COLUMN_allocation_live_bytes, COLUMN_allocation_bytes,
                                             COLUMN_allocation_freed};
    const struct batch *batch = &cursor->batch;
    if (batch->kind != RECORD_TENSOR && batch->kind != RECORD_ALLOCATION)
        return;
    for (size_t i = 0; i < cursor->picks.count; i++) {
        struct pick pick = cursor->picks.items[i];
        uint64_t time_ns = batch->columns[0][pick.row];
        if (pick.timing == TIMING_GOOD && time_ns >= from_ns && time_ns < to_ns)
            add_event(all, batch, batch->kind == RECORD_TENSOR ? tensors : allocations, pick.row);
    }
}

void device_levels_free(struct device_levels *all) {
    idmap_free(&all->devices);
    free(all->list.items);
    *all = (struct device_levels){0};
}
