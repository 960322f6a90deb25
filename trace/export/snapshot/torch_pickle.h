// What the two halves of a memory snapshot share: torch_snapshot.c writes its events, and
// torch_segments.c its final state. Main thread.
#ifndef GPUSHIM_EXPORT_SNAPSHOT_TORCH_PICKLE_H
#define GPUSHIM_EXPORT_SNAPSHOT_TORCH_PICKLE_H

#include "trace/analysis/memory/moment.h"
#include "trace/export/snapshot/pickle.h"

// One GPU of one process.
struct torch_device {
    struct pickle *pickle;
    struct trace *trace;
    struct notes *notes;
    const struct device_moment *moment;
    size_t index; // in the file

    struct idmap frame_keys; // a stack with a module
    LIST(uint32_t) frame_memos;

    struct blocks segments; // the allocator's, at the moment
    bool stand_ins;         // they do not tell where its blocks lie
    pair_list touched;      // the addresses that blocks have had, as starts and ends
    size_t touched_merged;
    uint64_t touched_end;
};

void torch_number(struct pickle *pickle, const char *key, uint64_t value);
void torch_word(struct pickle *pickle, const char *key, const char *value);

// The item "frames", of the block's birth.
void torch_frames(struct torch_device *device, const struct block *block);

// Adds the allocator's segments among the blocks of a state; or sets `stand_ins`.
void torch_find_segments(struct torch_device *device, const struct snapshot *state,
                         struct origins *origins, struct blocks *segments);
void torch_touch(struct torch_device *device, const struct block *block);

// After the last event, cuts free space out of the stand-ins until they come to no more than is
// reserved. Returns what it cut, as starts and ends, which the caller frees.
pair_list torch_fit_stand_ins(struct torch_device *device);

// Appends to the list that the pickle is at.
void torch_write_segments(struct torch_device *device);

#endif
