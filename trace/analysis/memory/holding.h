// Who held one device's memory at one moment: its blocks in groups, and the account that leads from
// them to the device's own figure. Texts belong to the dictionary of the `origins` that made it.
// Zeroed, it is unknown. One thread a trace.
#ifndef GPUSHIM_ANALYSIS_MEMORY_HOLDING_H
#define GPUSHIM_ANALYSIS_MEMORY_HOLDING_H

#include "trace/analysis/memory/roles.h"

enum held_by {
    HELD_BY_ROLE,
    HELD_BY_PHASE,
    HELD_BY_MODULE,
    HELD_BY_LINE,
    HELD_BY_SIZE,
    HELD_BY_STACK,
    HELD_BY_LIMIT
};

// The group of all blocks of which the grouping knows nothing has a name with no data.
struct holder {
    struct text name;
    uint64_t bytes, blocks;
};

typedef LIST(struct holder) holder_list;

// The known ones among `allocated` to `unexplained` add up to `used`, if that is known.
struct account {
    struct maybe allocated_bytes, unused_bytes; // the framework's
    struct maybe cuda_bytes;                    // CUDA allocations outside it
    struct maybe context_bytes;                 // the rest of this process's use
    struct maybe others_bytes;                  // other processes, and the driver's own
    struct maybe unexplained_bytes;             // the last two, where they can't be told apart
    struct maybe used_bytes;
    holder_list owners;             // of `cuda_bytes`; they add up to it
    struct maybe largest_gap_bytes; // in the framework's segments
    bool expandable;                // they are virtual memory
};

struct holding {
    bool known, of_tensors; // else of CUDA allocations
    uint64_t time_ns;
    struct maybe step;
    enum step_phase phase;
    uint64_t bytes, blocks;
    uint64_t unlisted_bytes; // in `bytes`, and in the nameless groups, but in no block
    uint64_t excess_bytes;   // of the blocks over `bytes`: frees were lost
    enum role_basis basis;
    bool has_lines;                    // as in the origin of any block
    holder_list groups[HELD_BY_LIMIT]; // largest first; empty where no block has a name
    struct account account;
};

// Places the snapshot in its steps.
void holding_make(struct holding *holding, struct snapshot *snapshot, struct origins *origins,
                  bool framework, struct step_signs steps);
void holding_free(struct holding *holding);

// In account.c.
void account_make(struct account *account, const struct snapshot *snapshot, struct origins *origins,
                  bool framework);

// A new array that tells, for each block, whether it is a CUDA allocation of the framework's.
bool *account_segments(const struct snapshot *snapshot, struct origins *origins);

// Sums blocks by name. Zeroed, it is empty.
struct grouper {
    struct idmap names;
    holder_list list;
};

// Equal names must be one copy.
void grouper_add(struct grouper *grouper, struct text name, uint64_t bytes, uint64_t blocks);
holder_list grouper_finish(struct grouper *grouper);

#endif
