// What was live on one device at one moment, block by block: from a listing, or replayed from
// traced events. Its size follows the live blocks, and never the events. One thread a trace.
#ifndef GPUSHIM_ANALYSIS_MEMORY_BLOCKS_H
#define GPUSHIM_ANALYSIS_MEMORY_BLOCKS_H

#include "trace/model/cursor.h"

// Steps are one more than their number, or 0 outside any. Times are 0 where they are unknown.
struct life_event {
    uint64_t time_ns, step;
    enum step_phase phase;
};

struct block {
    uint64_t address, bytes;
    struct life_event born, freed;
    uint32_t stack, module;
    uint8_t memory; // enum memory_kind
};

// Blocks by address. A tensor and a CUDA allocation may share one. Zeroed, it is empty.
struct blocks {
    LIST(struct block) list; // in no order
    uint32_t *slots;         // an index plus 1, or 0
    size_t slot_count;
};

struct block *blocks_find(const struct blocks *blocks, const struct block *like);

// It replaces the one at that address.
void blocks_put(struct blocks *blocks, const struct block *block);
void blocks_remove(struct blocks *blocks, const struct block *found);
void blocks_free(struct blocks *blocks);

// What an event tells of its block. Only a free has a `freed` time.
struct block block_of_tensor(const struct record_tensor *tensor);
struct block block_of_allocation(const struct record_allocation *allocation);

struct snapshot {
    unsigned device;
    struct life_event at;
    struct maybe allocated_bytes, reserved_bytes, cuda_bytes, process_bytes, used_bytes;
    struct blocks blocks;
};

typedef LIST(struct record_listing) listing_list;

// The listings that can be of use, by time: of those at peaks, only each device's last.
void listings_read(listing_list *listings, struct trace *trace);

// The framework's total if it has one, and else CUDA's.
uint64_t listing_level(const struct record_listing *listing, bool framework);

void snapshot_of_listing(struct snapshot *snapshot, struct trace *trace,
                         const struct record_listing *listing);

// `time_ns` must be in a window, or just before its first event.
void snapshot_of_events(struct snapshot *snapshot, struct trace *trace,
                        const listing_list *listings, unsigned device, uint64_t time_ns);

// Gives its moments their steps and phases, which the job may have learned only later. Phases
// cost a pass over the host's records.
void snapshot_place(struct snapshot *snapshot, struct trace *trace, bool with_phases);
void snapshot_free(struct snapshot *snapshot);

static inline bool block_is_tensor(const struct block *block) {
    return block->memory == MEMORY_TENSOR;
}

static inline enum step_phase phase_of(uint64_t recorded) {
    return recorded < STEP_PHASE_LIMIT ? (enum step_phase)recorded : STEP_PHASE_NONE;
}

#endif
