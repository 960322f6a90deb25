#include "collector/stacks/stacks.h"

#include <errno.h>

#include "collector/output/identity.h"
#include "collector/stacks/memos.h"
#include "collector/stacks/mix.h"
#include "collector/stacks/python.h"
#include "collector/stacks/sites.h"
#include "collector/stacks/trails.h"

// A thread's working space, since a hook may use little of its stack.
struct stack_room {
    uint32_t thread;
    const int *its_errno; // with the id, it tells that the room has passed to another thread
    bool busy;
    struct memo_set memos[THREAD_MEMO_SETS];
    struct walk walk;
    size_t count;
    struct tree_frame merged[STACK_DEPTH_LIMIT + 1]; // innermost first
    struct python_stack python;
    struct trails trails;
};

static const struct tree_frame cut = {.language = FRAME_CUT};

static void append(struct stack_room *room, struct tree_frame frame) {
    if (room->count < STACK_DEPTH_LIMIT)
        room->merged[room->count++] = frame;
    else if (room->count == STACK_DEPTH_LIMIT)
        room->merged[room->count++] = cut;
}

static bool is_noise(const struct stack_room *room, uint32_t site) {
    uint16_t id = sites_place(site)->object;
    if (!id)
        return !site;
    const struct object *object = objects_at(id);
    bool is_ours = object->start <= (uintptr_t)&cut && (uintptr_t)&cut < object->end;
    return is_ours || (room->python.count && interpreter_is(id));
}

// Appends the native frames that lie wholly below an address, from `*next` on. Where the walk
// broke off, the mark goes after the last of them, and Python's frames may go on beyond it.
static void append_native(struct stack_room *room, size_t *next, uintptr_t below) {
    const struct walk *walk = &room->walk;
    for (; *next < walk->count; ++*next) {
        uint32_t site = (uint32_t)walk->frames[*next].site;
        if (walk->frames[*next].top > below)
            return;
        if (!is_noise(room, site))
            append(room, (struct tree_frame){.language = FRAME_NATIVE, .site = site});
    }
    if ((*next)++ == walk->count && !walk->whole)
        append(room, cut);
}

static void merge(struct stack_room *room) {
    struct python_stack *python = &room->python;
    size_t native = 0, described = 0;
    room->count = 0;
    for (size_t i = 0; i < python->count; i++) {
        if (!python->frames[i].anchor && i + 1 < python->count)
            continue;
        append_native(room, &native, python->frames[i].anchor);
        while (described <= i)
            append(room, python_describe(python, described++));
    }
    append_native(room, &native, UINTPTR_MAX);
}

static uint32_t intern(struct tree_frame frame, uint32_t parent) {
    frame.parent = parent;
    uint32_t id = tree_intern(&frame);
    if (!id)
        state_lose(LOSS_FRAMES, 1);
    return id;
}

__attribute__((noinline)) static uint32_t find_or_intern(struct stack_room *room, uintptr_t start,
                                                         uint32_t forward, uint64_t hash) {
    uint32_t id = tree_recall(hash);
    if (id)
        return id;
    if (start && !room->walk.count) // a trail gave the hash, but no frames
        walk_stack(&room->walk, start);
    merge(room);
    id = forward ? intern((struct tree_frame){.language = FRAME_BACKWARD}, forward) : 0;
    if (forward && !id)
        return 0;
    while (room->count)
        if (!(id = intern(room->merged[--room->count], id)))
            return 0;
    if (id)
        tree_remember(hash, id);
    return id;
}

__attribute__((noinline)) static struct stack_room *take_room(struct thread *thread) {
    if (!thread->stack_room)
        thread->stack_room = slots_map(sizeof *thread->stack_room);
    struct stack_room *room = thread->stack_room;
    if (room) {
        room->thread = thread->id;
        room->its_errno = thread->its_errno;
        room->busy = true;
        walk_find_stack(&room->walk);
        trails_forget(&room->trails);
    }
    return room;
}

// NULL inside another capture, as from a signal handler or the job's own malloc.
static inline struct stack_room *enter_room(struct thread *thread) {
    struct stack_room *room = thread->stack_room;
    if (!room || room->thread != thread->id || room->its_errno != thread->its_errno)
        return take_room(thread);
    if (room->busy)
        return NULL;
    room->busy = true;
    return room;
}

// A start of 0 asks for no native frames.
static inline uint64_t hash_native(struct stack_room *room, uintptr_t start) {
    room->walk.count = 0;
    room->walk.whole = true;
    uint64_t hash = start ? trails_follow(&room->trails, start) : MIX_START;
    if (!hash) {
        hash = walk_stack(&room->walk, start);
        trails_keep(&room->trails, &room->walk, start, hash);
    }
    return hash;
}

static inline uint32_t identify(struct stack_room *room, const struct thread *thread,
                                uintptr_t start) {
    uint64_t hash = hash_native(room, start);
    struct python_thread python;
    bool is_first = thread->id == (uint32_t)identity.pid;
    bool has_python = interpreter_enter(&python, is_first);
    room->python.count = 0;
    if (has_python)
        hash = python_read(&room->python, python, hash);
    hash = mix(hash, thread->origin.forward_stack);
    if (start)
        trails_move_on(&room->trails, hash);
    uint32_t id = memos_recall(room->memos, THREAD_MEMO_SETS, hash);
    if (!id)
        id = memos_keep(room->memos, THREAD_MEMO_SETS, hash,
                        find_or_intern(room, start, thread->origin.forward_stack, hash));
    if (has_python)
        interpreter_leave(is_first);
    return id;
}

static uint32_t capture(struct thread *thread, bool native) {
    int saved = *thread->its_errno;
    struct stack_room *room = enter_room(thread);
    uint32_t id = 0;
    if (room) {
        atomic_signal_fence(memory_order_seq_cst);
        id = identify(room, thread, native ? (uintptr_t)__builtin_frame_address(0) : 0);
        atomic_signal_fence(memory_order_seq_cst);
        room->busy = false;
    } else {
        state_lose(LOSS_FRAMES, 1);
    }
    *thread->its_errno = saved;
    return id;
}

uint32_t stacks_capture(struct thread *thread) {
    return capture(thread, true);
}

uint32_t stacks_capture_python(struct thread *thread) {
    return capture(thread, false);
}

uint32_t stacks_of_caller(const void *return_address) {
    uint32_t site = sites_number((uintptr_t)return_address);
    if (!site && return_address)
        state_lose(LOSS_FRAMES, 1);
    return site ? intern((struct tree_frame){.language = FRAME_NATIVE, .site = site}, 0) : 0;
}

void stacks_after_unload(void) {
    if (state_phase() == PHASE_RUNNING)
        sites_forget_unloaded();
}
