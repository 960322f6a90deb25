// Holds the job's CUDA calls back for a moment. Attaching or detaching CUPTI takes the driver's
// lock for writing, which threads that keep launching never let it have, and then waits for every
// running kernel with all launches blocked. So it is done only behind this gate, on an idle GPU.
// No call waits here for longer than GATE_WAIT_NS, unless the gate is sealed.
#ifndef GPUSHIM_COLLECTOR_CALLS_GATE_H
#define GPUSHIM_COLLECTOR_CALLS_GATE_H

#include "collector/base/clock.h"
#include "collector/calls/threads.h"

#define GATE_WAIT_NS (2 * SECOND)

enum passage {
    PASSAGE_FREE = 0,
    PASSAGE_WORK = 1,      // gives the GPU something to do or to wait for
    PASSAGE_STRUCTURE = 2, // begins a capture, readies a graph, or makes or destroys a context
    PASSAGE_ALL = PASSAGE_WORK | PASSAGE_STRUCTURE,
};

extern atomic_uint gate_barriers __attribute__((visibility("hidden")));

// Launches are many and closings few, so where the kernel can fence every thread at the closer's
// request, launches need no fence of their own. Asking takes milliseconds: our threads only, once.
extern atomic_bool gate_closer_fences __attribute__((visibility("hidden")));
void gate_move_fence_to_closer(void);

void gate_wait(struct thread *thread, enum passage passage);

// The job's threads. A thread announces itself before it looks at the barriers, and the closer
// closes before it looks, so one of them always sees the other.
static inline void gate_announce(struct thread *thread, enum passage passage) {
    if (passage == PASSAGE_WORK && LIKELY(atomic_load(&gate_closer_fences))) {
        atomic_store_explicit(&thread->passage, passage, memory_order_relaxed);
        atomic_signal_fence(memory_order_seq_cst);
    } else {
        atomic_store(&thread->passage, passage);
    }
}

// Returns whether the gate was in the way.
static inline bool gate_enter(struct thread *thread, enum passage passage) {
    gate_announce(thread, passage);
    if (!atomic_load(&gate_barriers))
        return false;
    gate_wait(thread, passage);
    return true;
}

static inline void gate_leave(struct thread *thread) {
    atomic_store_explicit(&thread->passage, PASSAGE_FREE, memory_order_release);
}

// The control thread. Closing returns false if calls of those kinds are still inside at the
// deadline; the gate is closed either way.
bool gate_close(enum passage passages, uint64_t deadline_ns);
void gate_open(void);

// False once a call has grown tired of waiting and gone through since the gate was closed.
bool gate_is_tight(void);

// For when a call that went through would end the job: until the gate opens, calls wait for up to
// 30 s. False if it is no longer tight.
bool gate_seal(void);

// Whether PASSAGE_STRUCTURE is still closed, by either thread.
bool gate_holds_structure(void);

// The probe thread. It closes PASSAGE_STRUCTURE for itself, and counts as work to the control
// thread. False if it must keep out of the driver; it is dismissed either way.
bool gate_admit_probe(void);
void gate_dismiss_probe(void);

// Any thread. Keeps new work back, outside captures, so that CUPTI can be attached for a window
// that is already open.
void gate_hold_for_window(void);
void gate_release_for_window(void);
bool gate_is_held_for_window(void);

// Once a hold has run out, windows hold nothing back until the GPU has been seen to catch up.
void gate_set_holds_futile(bool futile);
bool gate_holds_are_futile(void);

#endif
