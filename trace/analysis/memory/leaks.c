// Finds the sites whose live blocks were born in many steps.
#include "trace/analysis/memory/growth.h"

enum { IN_USE_STEPS = 2, STEPS_LEAST = 4, STEPS_LEAST_ALONE = 8 };

// One aged block. Those of one `site` are its line's, or without stacks those alike in module and
// phase.
struct birth {
    uint64_t site, step;
    const struct block *block;
};

typedef LIST(struct birth) birth_list;

static enum series series_of(const struct block *block, unsigned device) {
    if (device == DEVICE_HOST)
        return block_is_tensor(block) ? SERIES_HOST_TENSORS : SERIES_PINNED;
    return block_is_tensor(block) ? SERIES_TENSORS : SERIES_CUDA;
}

// Texts are kept once, so an address stands for its line; no address has the top bit.
static uint64_t site_key(const struct block *block, struct origins *origins) {
    struct text line = origins_of(origins, block->stack).line;
    uint64_t key = line.data ? (uintptr_t)line.data
                             : UINT64_C(1) << 62 | (uint64_t)block->module << 8 | block->born.phase;
    return key << 1 | block_is_tensor(block);
}

static int birth_order(const void *left, const void *right) {
    const struct birth *a = left, *b = right;
    return a->site != b->site ? order_of(a->site, b->site) : order_of(a->step, b->step);
}

static uint64_t latest_step(const struct snapshot *snapshot, const struct growth *growth) {
    uint64_t latest = snapshot->at.step;
    for (size_t i = 0; i < snapshot->blocks.list.count; i++)
        latest = greater(latest, snapshot->blocks.list.items[i].born.step);
    return lesser(latest, growth->last_step + 1);
}

// Blocks of the first step are the model's and the optimizer's, whichever line made them.
static birth_list aged_births(const struct growth *growth, const struct snapshot *snapshot,
                              struct origins *origins, const struct selection *selection) {
    birth_list births = {0};
    uint64_t latest = latest_step(snapshot, growth);
    bool *segments = account_segments(snapshot, origins);
    for (size_t i = 0; i < snapshot->blocks.list.count; i++) {
        const struct block *block = &snapshot->blocks.list.items[i];
        uint64_t step = block->born.step;
        if (step > 1 && step <= floored_difference(latest, IN_USE_STEPS) && !segments[i] &&
            selection_meets(selection, block->born.time_ns, block->born.time_ns + 1))
            *LIST_ADD(births) = (struct birth){site_key(block, origins), step - 1, block};
    }
    free(segments);
    LIST_SORT(births, birth_order);
    return births;
}

// The first step's blocks are left out of the rate: they were born before the time that it spans.
static struct leak sum_births(const struct birth *births, size_t count, uint64_t *longest_pause) {
    struct leak leak = {
        .blocks = count, .first_step = births[0].step, .last_step = births[count - 1].step};
    uint64_t later_bytes = 0, phases[STEP_PHASE_LIMIT] = {0};
    for (size_t i = 0; i < count; i++) {
        const struct block *block = births[i].block;
        uint64_t pause = i ? births[i].step - births[i - 1].step : 0;
        leak.steps += !i || pause;
        *longest_pause = greater(*longest_pause, pause);
        capped_add(&leak.bytes, block->bytes);
        if (births[i].step > leak.first_step)
            capped_add(&later_bytes, block->bytes);
        if (++phases[block->born.phase] > phases[leak.phase])
            leak.phase = block->born.phase;
    }
    leak.bytes_per_step = later_bytes / greater(leak.last_step - leak.first_step, 1);
    return leak;
}

// A cache that has filled has no young blocks, and a queue or a sawtooth no old ones. A total that
// grows vouches for a site that began late.
static bool is_leak(const struct growth *growth, const struct leak *leak, uint64_t longest_pause,
                    uint64_t latest) {
    uint64_t slack = 2 * longest_pause + IN_USE_STEPS,
             span = floored_difference(growth->last_step, growth->first_steady_step);
    bool young = leak->last_step + slack >= growth->last_step;
    bool old = leak->first_step <= growth->first_steady_step + longest_pause;
    if (growth->trends[leak->series].course != COURSE_GROWING)
        return leak->steps >= STEPS_LEAST_ALONE && young && old &&
               growth->trends[leak->series].course != COURSE_LEVELLED;
    return leak->steps >= STEPS_LEAST && leak->last_step + slack >= latest &&
           leak->last_step - leak->first_step >= span / 4;
}

static bool is_same_site(const struct leak *a, const struct leak *b) {
    return a->series == b->series && a->device == b->device &&
           a->site.line.data == b->site.line.data &&
           (a->site.line.data || (a->module.data == b->module.data && a->phase == b->phase));
}

static void keep(struct growth *growth, const struct leak *leak) {
    size_t at = 0;
    while (at < growth->leaks.count && !is_same_site(&growth->leaks.items[at], leak))
        at++;
    if (at == growth->leaks.count)
        *LIST_ADD(growth->leaks) = *leak;
    else if (leak->bytes > growth->leaks.items[at].bytes)
        growth->leaks.items[at] = *leak;
}

void leaks_find(struct growth *growth, const struct snapshot *placed, struct origins *origins,
                const struct selection *selection) {
    birth_list births = aged_births(growth, placed, origins, selection);
    uint64_t latest = latest_step(placed, growth);
    for (size_t first = 0, end = 0; first < births.count; first = end) {
        while (end < births.count && births.items[end].site == births.items[first].site)
            end++;
        uint64_t longest_pause = 0;
        const struct block *block = births.items[end - 1].block;
        struct leak leak = sum_births(&births.items[first], end - first, &longest_pause);
        leak.series = series_of(block, placed->device);
        leak.device = placed->device;
        leak.site = origins_of(origins, block->stack);
        leak.module = origins_name(origins, block->module);
        // Where their maker is unknown, emptied segments look like allocations outside the
        // framework.
        bool cached =
            leak.series == SERIES_CUDA &&
            leak.bytes > floored_difference(placed->cuda_bytes.value, placed->reserved_bytes.value);
        if (!cached && is_leak(growth, &leak, longest_pause, latest))
            keep(growth, &leak);
    }
    free(births.items);
}

static int leak_order(const void *left, const void *right) {
    const struct leak *a = left, *b = right;
    return a->bytes_per_step != b->bytes_per_step ? order_of(b->bytes_per_step, a->bytes_per_step)
                                                  : order_of(a->first_step, b->first_step);
}

void leaks_finish(struct growth *growth) {
    LIST_SORT(growth->leaks, leak_order);
}
