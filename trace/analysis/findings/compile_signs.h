// The moments at which a job did what it does when it compiles. Its size is bounded. Zeroed, it is
// empty. It belongs to its trace's thread.
#ifndef GPUSHIM_ANALYSIS_FINDINGS_COMPILE_SIGNS_H
#define GPUSHIM_ANALYSIS_FINDINGS_COMPILE_SIGNS_H

#include "trace/model/cursor.h"

#define COMPILING_LEAST_NS (SECOND_NS / 50)

// A compiler gives the kernels for a new shape their old names, so only their grids are new.
enum sign { SIGN_NEW_KERNEL, SIGN_NEW_GRID, SIGN_CAPTURE, SIGN_LABEL, SIGNS };

struct compile_signs {
    LIST(struct kernel_seen) kernels; // by NAME, all of its capacity
    struct idmap grids;               // a key for each of `times[SIGN_NEW_GRID]`
    pair_list times[SIGNS];           // a kernel's with its NAME
    bool sorted;
};

void signs_add_batch(struct compile_signs *signs, const struct cursor *cursor);

// The first in [from_ns, to_ns), or NULL. No batch may be added afterwards.
const struct pair *signs_find(struct compile_signs *signs, struct catalog *catalog, enum sign sign,
                              uint64_t from_ns, uint64_t to_ns);
void signs_free(struct compile_signs *signs);

#endif
