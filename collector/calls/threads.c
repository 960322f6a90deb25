#include "collector/calls/threads.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "trace/common/phases.h"

enum { THREAD_NAME_BYTES = 16 };

_Thread_local struct thread_local_part threads_local;

static slot_word taken[SLOT_WORDS(THREADS_LIMIT)];
static _Atomic(struct thread *) pool[THREADS_LIMIT];
static atomic_size_t pool_count;
static atomic_bool any_refused;
static pthread_key_t exit_key;
static void (*exit_handler)(struct thread *);

// The thread may have been cancelled anywhere, so nothing is assumed to have been left in order.
static void retire(void *entry) {
    size_t slot = (size_t)((_Atomic(struct thread *) *)entry - pool);
    struct thread *thread = atomic_load(&pool[slot]);
    ring_mend(&thread->ring, &state.host_pool);
    ring_mend(&thread->events, &state.event_pool);
    thread->writing = false;
    thread->driver.frame = thread->runtime.frame = NULL;
    atomic_store(&thread->passage, 0);
    atomic_store(&thread->inside, NULL);
    atomic_store(&thread->nccl.function, NULL);
    exit_handler(thread);
    threads_local.thread = NULL;
    atomic_store(&thread->left_behind, RING_OF_RECORDS | RING_OF_EVENTS);
    slots_give(taken, slot);
}

bool threads_prepare(void (*at_exit)(struct thread *)) {
    exit_handler = at_exit;
    return pthread_key_create(&exit_key, retire) == 0;
}

// PyTorch names its threads before they do anything else.
static bool runs_autograd(void) {
    char name[THREAD_NAME_BYTES] = "";
    int saved_errno = errno;
    prctl(PR_GET_NAME, name);
    errno = saved_errno;
    return phases_is_autograd_thread(name, sizeof name);
}

static void identify(struct thread *thread) {
    thread->id = (uint32_t)syscall(SYS_gettid);
    atomic_store(&thread->autograd_id, runs_autograd() ? thread->id : 0);
    thread->its_errno = &errno;
    thread->introduced = false;
    thread->failed.number = 0;
    thread->nccl.frame = NULL;
    thread->nccl.function = NULL;
    thread->nccl.depth = 0;
}

void threads_after_fork(void) {
    if (threads_local.thread)
        identify(threads_local.thread);
}

static struct thread *fill_slot(size_t slot) {
    struct thread *thread = atomic_load(&pool[slot]);
    if (thread)
        return thread;
    thread = slots_map(sizeof *thread);
    atomic_store(&pool[slot], thread);
    size_t count = atomic_load(&pool_count);
    while (count <= slot && !atomic_compare_exchange_weak(&pool_count, &count, slot + 1))
        continue;
    return thread;
}

struct thread *threads_adopt(void) {
    if (threads_local.ours)
        return NULL;
    size_t slot = slots_take(taken, THREADS_LIMIT);
    struct thread *thread = slot == SLOT_NONE ? NULL : fill_slot(slot);
    if (!thread || pthread_setspecific(exit_key, (void *)&pool[slot]) != 0) {
        if (slot != SLOT_NONE)
            slots_give(taken, slot);
        state_lose(LOSS_NO_RING, 1);
        any_refused = true;
        return NULL;
    }
    atomic_store(&thread->left_behind, 0);
    identify(thread);
    threads_local.thread = thread;
    return thread;
}

bool threads_any_refused(void) {
    return any_refused;
}

size_t threads_count(void) {
    return atomic_load(&pool_count);
}

struct thread *threads_at(size_t index) {
    return atomic_load(&pool[index]);
}

void threads_drain(size_t index, enum thread_ring which, ring_visitor *visit) {
    struct thread *thread = threads_at(index);
    if (!thread)
        return;
    struct ring *ring = which == RING_OF_RECORDS ? &thread->ring : &thread->events;
    struct ring_pool *pages = which == RING_OF_RECORDS ? &state.host_pool : &state.event_pool;
    // Holding the slot keeps a new thread from becoming the ring's producer meanwhile.
    bool unowned = atomic_load(&thread->left_behind) & which && slots_take_one(taken, index);
    ring_drain(ring, pages, visit);
    if (!unowned)
        return;
    ring_empty(ring, pages);
    atomic_fetch_and(&thread->left_behind, ~(unsigned)which);
    slots_give(taken, index);
}

struct thread_totals threads_totals(void) {
    struct thread_totals totals = {0};
    for (size_t i = 0, count = threads_count(); i < count; i++) {
        struct thread *thread = threads_at(i);
        if (!thread)
            continue;
        totals.launches += atomic_load_explicit(&thread->launches, memory_order_relaxed);
        totals.sync_ns += atomic_load_explicit(&thread->sync_ns, memory_order_relaxed);
    }
    return totals;
}

static void introduce(struct thread *thread) {
    struct record_thread *record = ring_reserve(&thread->ring, &state.host_pool, RECORD_THREAD,
                                                sizeof *record + THREAD_NAME_BYTES);
    if (!record)
        return;
    char *name = memset(record + 1, 0, THREAD_NAME_BYTES);
    prctl(PR_GET_NAME, name);
    *record = (struct record_thread){thread->id, {name, (uint32_t)strlen(name)}};
    ring_commit(&thread->ring);
    thread->introduced = true;
}

void threads_introduce(struct thread *thread) {
    if (thread->writing || thread->introduced)
        return;
    threads_set_writing(thread, true);
    introduce(thread);
    threads_set_writing(thread, false);
}

HOT void *threads_reserve(struct thread *thread, enum record_kind kind, size_t size_bytes) {
    if (thread->writing) {
        state_lose(LOSS_NO_RING, 1);
        return NULL;
    }
    threads_set_writing(thread, true);
    if (!thread->introduced)
        introduce(thread);
    void *record = state_reserve(&thread->ring, &state.host_pool, kind, size_bytes);
    if (!record)
        threads_set_writing(thread, false);
    return record;
}

HOT void threads_commit(struct thread *thread) {
    ring_commit(&thread->ring);
    threads_set_writing(thread, false);
}

void threads_push(struct thread *thread, enum record_kind kind, const void *record, size_t size) {
    void *room = threads_reserve(thread, kind, size);
    if (!room)
        return;
    memcpy(room, record, size);
    threads_commit(thread);
}
