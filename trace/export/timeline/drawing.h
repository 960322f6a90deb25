// A run as a timeline: processes, rows, and the events on them. It is the same in every format, and
// a pen writes it in one. The slices of a row nest, and come in order of start, the outer first.
// Main thread.
#ifndef GPUSHIM_EXPORT_TIMELINE_DRAWING_H
#define GPUSHIM_EXPORT_TIMELINE_DRAWING_H

#include "trace/export/request.h"
#include "trace/export/timeline/drawing_tracks.h"
#include "trace/export/timeline/drawing_words.h"

enum { ARGUMENTS_LIMIT = 24 };

enum value_type {
    VALUE_NUMBER,
    VALUE_NEGATIVE, // `number` is its size
    VALUE_THOUSANDTHS,
    VALUE_FLAG,
    VALUE_WORD,
    VALUE_INPUTS, // a word, which is a range's `detail`
    VALUE_TRIPLE,
};

struct argument {
    uint16_t key; // one of our words
    uint8_t type;
    union {
        uint64_t number;
        uint32_t triple[3];
    };
};

// A counter has one argument, whose key is its unit.
enum shape { SHAPE_SLICE, SHAPE_INSTANT, SHAPE_COUNTER };
enum flow { FLOW_NONE, FLOW_STARTS, FLOW_ENDS };

struct drawn {
    enum shape shape;
    uint32_t category, name; // words
    struct row_id row;
    uint64_t wall_ns, duration_ns;
    enum flow flow;
    uint64_t link;
    enum record_kind kind; // if not 0, `record` is what an import needs beyond the arguments
    const void *record;
    size_t count;
    struct argument arguments[ARGUMENTS_LIMIT];
};

struct drawing;

// A process or a row is named before its first event. `device` is DEVICE_HOST for the CPU's.
struct pen {
    void (*process)(struct drawing *drawing, uint64_t pid, uint16_t device);
    void (*row)(struct drawing *drawing, struct row_id row, const struct row_look *look);
    void (*event)(struct drawing *drawing, const struct drawn *event);
    bool counts_blocks; // an allocation or a free is a step of a counter, not an event
};

struct drawing {
    const struct export_request *request;
    const struct pen *pen;
    void *pen_state;

    struct drawing_words words;
    struct notes notes;
    struct idmap pids;
    uint64_t blocks, last_link, last_operator;
    uint32_t rows;

    // The current process.
    size_t index;
    struct trace *trace;
    struct selection selection;
    struct tracks tracks;
    char *label;
    bool is_guest;        // its rows are those of the other trace
    uint64_t link_offset; // added to correlation ids, which must differ across the file
    uint64_t untimed;     // records with no usable time
};

// The members up to `pen_state` are set by the caller, and the rest zeroed. Afterwards `notes` has
// what the file should say, until drawing_free hands it to the request.
void drawing_draw(struct drawing *drawing);
void drawing_free(struct drawing *drawing);

// Whether it leaves out some of a process's events.
bool drawing_is_filtered(const struct drawing *drawing);

#endif
