// The process's frames, each under its caller. Lock-free, bounded and never emptied, so an id stays
// valid for good. Any thread.
#ifndef GPUSHIM_COLLECTOR_TREE_H
#define GPUSHIM_COLLECTOR_TREE_H

#include "trace/format/schema.h"

enum { TREE_LIMIT = 1 << 19 };

struct tree_frame {
    uint32_t parent, language;
    uint32_t site;                 // of a native frame
    uint32_t function, file, line; // of a Python frame
};

// 0 if the table is full.
uint32_t tree_intern(const struct tree_frame *frame);
const struct tree_frame *tree_at(uint32_t id);

// A short cut from the hash of a whole stack to its id. It may forget, and then gives 0.
uint32_t tree_recall(uint64_t hash);
void tree_remember(uint64_t hash, uint32_t id);

#endif
