#include "collector/calls/gate.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collector/cuda/contexts.h"

// Beside the passages, in gate_barriers.
enum { HELD_FOR_WINDOW = 4, HELD_FOR_PROBE = 8 };
// Counted, not timed, so that a process that was stopped has as long again.
enum { MORE_WAITS_IF_SEALED = 14 };
enum { TIGHT, BREACHED, SEALED };

HOT_FLAG atomic_uint gate_barriers;
HOT_FLAG atomic_bool gate_closer_fences;
static _Atomic uint64_t hold_deadline_ns;
static atomic_int tightness;
static atomic_bool holds_futile, probing;
static struct bell opened;

static void lift(unsigned barriers) {
    if (atomic_fetch_and(&gate_barriers, ~barriers) & barriers)
        bell_ring(&opened);
}

// CUPTI cannot be attached during a capture, and the capture cannot end without its launches.
static bool is_held(unsigned barriers) {
    if (!(barriers & HELD_FOR_WINDOW) || contexts_capturing())
        return false;
    if (clock_now_ns() < atomic_load(&hold_deadline_ns))
        return true;
    gate_set_holds_futile(true);
    return false;
}

static bool change_tight_to(int next) {
    int found = TIGHT;
    return atomic_compare_exchange_strong(&tightness, &found, next) || found == next;
}

void gate_wait(struct thread *thread, enum passage passage) {
    uint64_t deadline_ns = clock_now_ns() + GATE_WAIT_NS;
    int waits_left = MORE_WAITS_IF_SEALED;
    for (;;) {
        uint32_t heard = bell_listen(&opened);
        atomic_store(&thread->passage, passage);
        unsigned barriers = atomic_load(&gate_barriers);
        bool held = is_held(barriers);
        unsigned closed = barriers | (barriers & HELD_FOR_PROBE ? PASSAGE_STRUCTURE : 0);
        if (!held && !(closed & passage))
            return;
        if (clock_now_ns() >= deadline_ns) {
            if (!change_tight_to(BREACHED) && waits_left--) {
                deadline_ns = clock_now_ns() + GATE_WAIT_NS;
                continue;
            }
            // Whatever closed the gate is stuck: the calls after this one must not each wait too.
            gate_set_holds_futile(true);
            lift(PASSAGE_ALL | HELD_FOR_PROBE);
            return;
        }
        gate_leave(thread);
        bell_wait(&opened, heard,
                  held ? clock_earlier(deadline_ns, atomic_load(&hold_deadline_ns)) : deadline_ns);
    }
}

static bool anyone_inside(enum passage passages) {
    for (size_t i = 0, count = threads_count(); i < count; i++) {
        struct thread *thread = threads_at(i);
        if (thread && atomic_load(&thread->passage) & passages)
            return true;
    }
    return false;
}

void gate_move_fence_to_closer(void) {
    gate_closer_fences =
        syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

bool gate_close(enum passage passages, uint64_t deadline_ns) {
    atomic_store(&tightness, TIGHT);
    atomic_fetch_or(&gate_barriers, passages);
    if (passages & PASSAGE_WORK && gate_closer_fences &&
        syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0) {
        gate_closer_fences = false;
        return false;
    }
    while (anyone_inside(passages) || (passages & PASSAGE_WORK && probing)) {
        if (clock_now_ns() >= deadline_ns)
            return false;
        bell_sleep(20 * MICROSECOND);
    }
    return true;
}

void gate_open(void) {
    lift(PASSAGE_ALL);
    atomic_compare_exchange_strong(&tightness, &(int){SEALED}, TIGHT);
}

bool gate_is_tight(void) {
    return atomic_load(&tightness) != BREACHED;
}

bool gate_seal(void) {
    return change_tight_to(SEALED);
}

bool gate_holds_structure(void) {
    return atomic_load(&gate_barriers) & (PASSAGE_STRUCTURE | HELD_FOR_PROBE);
}

bool gate_admit_probe(void) {
    probing = true;
    return !(atomic_fetch_or(&gate_barriers, HELD_FOR_PROBE) & PASSAGE_WORK) &&
           !anyone_inside(PASSAGE_STRUCTURE) && !contexts_capturing();
}

void gate_dismiss_probe(void) {
    lift(HELD_FOR_PROBE);
    probing = false;
}

void gate_hold_for_window(void) {
    if (gate_holds_are_futile())
        return;
    atomic_store(&hold_deadline_ns, clock_now_ns() + GATE_WAIT_NS);
    atomic_fetch_or(&gate_barriers, HELD_FOR_WINDOW);
}

void gate_release_for_window(void) {
    lift(HELD_FOR_WINDOW);
}

bool gate_is_held_for_window(void) {
    return atomic_load(&gate_barriers) & HELD_FOR_WINDOW;
}

void gate_set_holds_futile(bool futile) {
    atomic_store(&holds_futile, futile);
    if (futile)
        lift(HELD_FOR_WINDOW);
}

bool gate_holds_are_futile(void) {
    return atomic_load(&holds_futile);
}
