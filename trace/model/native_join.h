// Finds the call of each piece of GPU work, by correlation id. Only host chunks whose range of ids
// holds a wanted one are decoded, and the last few stay decoded. One thread a join.
#ifndef GPUSHIM_MODEL_NATIVE_JOIN_H
#define GPUSHIM_MODEL_NATIVE_JOIN_H

#include "trace/model/native_index.h"
#include "trace/model/selection.h"

struct join;

// Of host chunks it decodes what it needs itself, and all of these kinds.
struct join *join_new(struct native *native, uint64_t kinds);
void join_free(struct join *join);

// A host chunk, decoded; NULL if it is damaged. It lasts until the join's next use.
const struct chunk *join_host_chunk(struct join *join, struct indexed_chunk *indexed);

// The start of each row's call, or 0. They last until the next call of this function.
const uint64_t *join_calls(struct join *join, const uint64_t *correlations, size_t rows);
const uint64_t *join_returns(const struct join *join); // their ends

// From now on join_calls also finds the rest of each call, which join_launches then gives.
void join_in_full(struct join *join);
const struct launch *join_launches(const struct join *join);

// From headers alone: a time before which neither a GPU chunk's work nor any of its calls starts.
uint64_t join_earliest_ns(const struct join *join, const struct chunk_header *gpu);

// From headers alone: whether a call of this GPU chunk's work may be in the selection.
bool join_may_select(const struct join *join, const struct chunk_header *gpu,
                     const struct selection *selection);

#endif
