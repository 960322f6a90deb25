// The events since the last step that was split, kept as marks until their own step is told. It
// belongs to its splitter's thread.
#ifndef GPUSHIM_COMMON_PHASES_MARKS_H
#define GPUSHIM_COMMON_PHASES_MARKS_H

#include "trace/common/detector_traits.h"
#include "trace/common/phases.h"

enum { MARKS_LIMIT = 1 << 18 };

// Kinds of mark that are no event.
enum {
    MARK_RESERVED = EVENT_PHASE + 1, // comes before the EVENT_TENSORS that changed it
    MARK_LOSS,                       // `amount` is until when, `traits` has a bit for each gauge
};

struct mark {
    uint64_t time_ns;
    uint64_t amount; // as the event's, but a call's span
    uint32_t thread;
    uint16_t traits; // a launch's, or the phase of an EVENT_PHASE
    unsigned kind : 5;
    unsigned told : STEP_PHASE_REST; // a bit for each phase that the framework is in, or is leaving
    unsigned guess : 3;              // its phase, judged by what came before alone
    unsigned by_autograd : 1;
    unsigned rises : 1;
    unsigned thinned : 1; // marks just before it are gone
};

// The calls have no level, but can be missed as levels can.
enum gauge { GAUGE_ALLOCATED, GAUGE_RESERVED, GAUGE_HOST, GAUGE_LIVE, GAUGE_CALLS, GAUGES };

// `seen` and `stale` have a bit for each gauge. One is stale from a loss to its next mark.
struct levels {
    uint64_t bytes[GAUGES];
    uint64_t lost_until_ns;
    unsigned seen, stale;
};

struct marks {
    size_t first, end;
    uint64_t dropped_ns;   // the time of the last mark that was dropped
    struct levels earlier; // before the first mark
    struct mark items[MARKS_LIMIT];
};

void levels_apply(struct levels *levels, const struct mark *mark);

// Where there is no room, the oldest marks are thinned out, or else dropped.
void marks_add(struct marks *marks, struct mark mark);

// The place of the first mark that is later.
size_t marks_after(const struct marks *marks, uint64_t time_ns);

// Places hold until the next mark is added. The first returns the gauge of the mark that it drops.
enum gauge marks_drop_first(struct marks *marks);
void marks_drop_to(struct marks *marks, size_t place);

static inline bool mark_is_launch(const struct mark *mark) {
    return mark->kind <= EVENT_GRAPH;
}

static inline bool mark_is_work(const struct mark *mark) {
    return mark->kind <= EVENT_MEMSET;
}

static inline bool mark_is_call(const struct mark *mark) {
    return mark->kind <= EVENT_SYNC;
}

static inline bool mark_is_told(const struct mark *mark, enum step_phase phase) {
    return mark->told & 1U << phase;
}

#endif
