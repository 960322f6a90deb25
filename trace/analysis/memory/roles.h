// What each tensor is for. No framework says so to its allocator: it is inferred from when a block
// was born and freed, from its size, and from its stack. docs/memory.md has the rules. One thread a
// trace.
#ifndef GPUSHIM_ANALYSIS_MEMORY_ROLES_H
#define GPUSHIM_ANALYSIS_MEMORY_ROLES_H

#include "trace/analysis/memory/blocks.h"
#include "trace/analysis/memory/origins.h"

enum tensor_role {
    TENSOR_OTHER,
    TENSOR_PARAMETER,
    TENSOR_GRADIENT,
    TENSOR_OPTIMIZER_STATE,
    TENSOR_ACTIVATION,
    TENSOR_TEMPORARY,
    TENSOR_ROLE_LIMIT
};

enum role_basis {
    BASIS_NONE,  // there is neither a step nor a phase to go by, so no role is told
    BASIS_STEPS, // no training was seen: only age tells parameters from activations
    BASIS_PHASES,
};

// What all of a process's steps say, selected or not.
struct step_signs {
    uint64_t first_ns; // the start of step 0, or 0 if it is unknown
    uint64_t count;
    uint64_t idle; // guessed from recurring launches, and freeing no tensor
                   // Most are idle, so they may be only the pieces of one pass.
    bool doubtful;
};

// `roles` has a place for each block of the snapshot.
enum role_basis roles_infer(const struct snapshot *snapshot, struct origins *origins,
                            struct step_signs steps, enum tensor_role *roles);

const char *roles_name(enum tensor_role role);

#endif
