// One trace's stacks as words and paths of a table of paths, each looked up only once. Set `trace`
// and `paths`, and zero the rest. It belongs to its trace's thread.
#ifndef GPUSHIM_MODEL_SITES_H
#define GPUSHIM_MODEL_SITES_H

#include "trace/model/paths.h"
#include "trace/model/trace.h"

struct site {
    struct maybe line, path;
};

struct sites {
    struct trace *trace;
    struct paths *paths;
    struct idmap stacks;
    LIST(struct site) list;
};

// The word for the line of frames_site, or NO_WORD.
uint32_t sites_line(struct sites *sites, uint32_t stack);

// A path of PATH_FRAME, outermost first; the root for no stack.
uint32_t sites_path(struct sites *sites, uint32_t stack);
void sites_free(struct sites *sites);

#endif
