#include "trace/common/detector_growth.h"

// A kernel whose slot another has taken in this step is left out.
void growth_add(struct growth_meter *meter, const struct entry *launch) {
    meter->launches++;
    meter->graphs += launch->kind == EVENT_GRAPH;
    if (launch->kind == EVENT_GRAPH)
        return;
    uint16_t slot = launch->symbol % GROWTH_SLOTS;
    struct grid_sizes *sizes = &meter->slots[slot];
    if (sizes->step != meter->steps + 1) {
        bool recurs =
            sizes->symbol == launch->symbol && sizes->step == meter->steps && sizes->launches;
        *sizes = (struct grid_sizes){.symbol = launch->symbol,
                                     .step = meter->steps + 1,
                                     .blocks_before = recurs ? sizes->blocks / sizes->launches : 0};
        meter->used[meter->used_count++] = slot;
    }
    if (sizes->symbol == launch->symbol && sizes->launches < UINT32_MAX) {
        sizes->launches++;
        sizes->blocks += launch->amount;
    }
}

void growth_forget_step(struct growth_meter *meter) {
    for (uint32_t i = 0; i < meter->used_count; i++) {
        meter->slots[meter->used[i]].launches = 0;
        meter->slots[meter->used[i]].blocks = 0;
    }
    meter->launches = meter->graphs = 0;
}

// With a margin, since the grids of attention over a growing cache go from 1 block to 2.
static bool exceeds(uint64_t blocks, uint64_t other) {
    return blocks >= other + other / 2 + 2;
}

static enum growth compare_grids(const struct growth_meter *meter) {
    uint32_t compared = 0, up = 0, down = 0, far_down = 0;
    for (uint32_t i = 0; i < meter->used_count; i++) {
        const struct grid_sizes *sizes = &meter->slots[meter->used[i]];
        if (!sizes->blocks_before || !sizes->launches)
            continue;
        uint64_t now = sizes->blocks / sizes->launches, before = sizes->blocks_before;
        compared++;
        up += exceeds(now, before);
        down += exceeds(before, now);
        far_down += before / 4 >= now;
    }
    uint32_t enough = compared > 8 ? 2 : 1;
    if (up >= enough && up > down)
        return GROWTH_UP;
    if (down >= enough && down > up)
        return far_down >= enough ? GROWTH_FAR_DOWN : GROWTH_DOWN;
    return GROWTH_NONE;
}

// Servers also replay mixed batches piece by piece, with launches in between.
static bool is_replay_of(uint64_t graphs, uint64_t launches, uint64_t other_graphs,
                         uint64_t other_launches) {
    if (!graphs)
        return false;
    return other_graphs ? other_graphs > 2 * graphs + 2 || other_launches > 4 * launches + 64
                        : other_launches > launches;
}

static enum growth compare(const struct growth_meter *meter) {
    if (!meter->steps)
        return GROWTH_UNKNOWN;
    if (is_replay_of(meter->graphs, meter->launches, meter->graphs_before, meter->launches_before))
        return GROWTH_TO_GRAPH;
    if (is_replay_of(meter->graphs_before, meter->launches_before, meter->graphs, meter->launches))
        return GROWTH_UP;
    return meter->graphs && meter->graphs_before ? GROWTH_NONE : compare_grids(meter);
}

enum growth growth_end_step(struct growth_meter *meter) {
    enum growth growth = compare(meter);
    meter->steps++;
    meter->launches_before = meter->launches;
    meter->graphs_before = meter->graphs;
    meter->launches = meter->graphs = meter->used_count = 0;
    return growth;
}
