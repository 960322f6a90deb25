// Scopes by their paths: each distinct chain of nested scopes has a number, which is greater than
// its parent's. One table can serve many traces, whose like scopes then get one number. One thread
// a table.
#ifndef GPUSHIM_MODEL_PATHS_H
#define GPUSHIM_MODEL_PATHS_H

#include "trace/model/dictionary.h"

enum { PATH_ROOT = 0, NO_WORD = 0, PATHS_LIMIT = 1 << 19 };

enum path_kind {
    PATH_NONE,
    PATH_NVTX,
    PATH_LABEL,
    PATH_MODULE, // its forward or its backward
    PATH_AUTOGRAD,
    PATH_OPERATOR,
    PATH_ASYNC, // a label that holds nothing, and may outlast its parent
    PATH_FRAME,
    PATH_KIND_LIMIT
};

// Texts are numbers in `words`.
struct path {
    uint32_t parent, word;
    uint32_t detail;            // a module's class
    uint32_t label, module, op; // the innermost on the path; NVTX ranges are labels too
    enum path_kind kind;
    uint32_t children;
    bool own; // a frame of the job's own code
};

struct paths {
    LIST(struct path) list;
    struct idmap keys;
    struct dictionary words;
    size_t word_bytes;
    bool full; // some words became "(other)", or some scopes were left in their parents
};

void paths_init(struct paths *paths);
void paths_free(struct paths *paths);

// NO_WORD for a text with no data, and back.
uint32_t paths_word(struct paths *paths, struct text text);
struct text paths_text(const struct paths *paths, uint32_t word);

// The same, with N for each number that counts steps or the like: "ProfilerStep#N", "step N".
uint32_t paths_label(struct paths *paths, struct text text);

// Once the table is full, a new path gets its parent's number.
uint32_t paths_child(struct paths *paths, uint32_t parent, enum path_kind kind, uint32_t word,
                     uint32_t detail);

// Whether a stack would be harder to follow without this frame: it is the job's, or stacks part
// here.
bool paths_frame_tells(const struct paths *paths, uint32_t path);

// A new text: the words from the outermost on, each cut at 1 KiB, with " > " between. It has no
// data for the root.
struct text paths_spell(const struct paths *paths, uint32_t path);

#endif
