// GPU time or bytes, summed by chain of scopes or of stack frames over any number of traces: what a
// flame graph shows. Its size follows the distinct chains. One thread a flame.
#ifndef GPUSHIM_ANALYSIS_FLAME_H
#define GPUSHIM_ANALYSIS_FLAME_H

#include "trace/analysis/memory/moment.h"
#include "trace/analysis/tree.h"

enum flame_measure { MEASURE_TIME, MEASURE_COPIED, MEASURE_ALLOCATED, MEASURE_HELD, MEASURE_LIMIT };

struct flame_view {
    enum tree_by by;
    enum flame_measure measure;
    enum memory_at at; // of what is held
};

// Texts are numbers in `words`. Only a frame of a stack has more than a name. It has no padding, so
// that its bytes can be its key.
struct flame_frame {
    uint32_t name, function, file, line;
};

// The sums are its own, without its children's. A parent comes before its children.
struct flame_node {
    uint32_t parent, frame;
    uint64_t count, amount;
};

enum { FLAME_ROOT = 0 };

struct flame {
    struct flame_view view;
    struct paths paths; // and the words
    struct dictionary frame_keys;
    LIST(struct flame_frame) frames;
    struct idmap node_keys;
    LIST(struct flame_node) nodes;
};

void flame_init(struct flame *flame, struct flame_view view);
void flame_read(struct flame *flame, struct trace *trace, const struct selection *selection,
                struct notes *notes);
void flame_free(struct flame *flame);

#endif
