#include "trace/model/parallel.h"

#include "trace/model/heap.h"
#include "trace/model/number.h"

#include <pthread.h>
#include <sched.h>

// Each thread holds one trace's descriptors and buffers.
enum { MOST_THREADS = 8, RESULTS_A_THREAD = 2 };

struct crew {
    const struct parallel *task;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t begun, taken, slots;
    void *results[MOST_THREADS * RESULTS_A_THREAD]; // NULL until done
};

static size_t processors(void) {
    cpu_set_t usable;
    return sched_getaffinity(0, sizeof usable, &usable) == 0 ? (size_t)CPU_COUNT(&usable)
                                                             : MOST_THREADS;
}

// Holding the lock, it does one piece, or else waits for a change.
static void lend_a_hand(struct crew *crew) {
    const struct parallel *task = crew->task;
    if (crew->begun == task->count || crew->begun == crew->taken + crew->slots) {
        pthread_cond_wait(&crew->changed, &crew->lock);
        return;
    }
    size_t index = crew->begun++;
    pthread_mutex_unlock(&crew->lock);
    void *result = heap_zeroed(1, greater(1, task->result_bytes));
    task->work(task->context, index, result);
    pthread_mutex_lock(&crew->lock);
    crew->results[index % crew->slots] = result;
    pthread_cond_broadcast(&crew->changed);
}

static void *help(void *argument) {
    struct crew *crew = argument;
    pthread_mutex_lock(&crew->lock);
    while (crew->begun < crew->task->count)
        lend_a_hand(crew);
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

static void *next_result(struct crew *crew) {
    pthread_mutex_lock(&crew->lock);
    void **slot = &crew->results[crew->taken % crew->slots];
    while (!*slot)
        lend_a_hand(crew);
    void *result = *slot;
    *slot = NULL;
    crew->taken++;
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
    return result;
}

// The caller works too, so it is no harm if no thread can be started.
void parallel_run(const struct parallel *task) {
    size_t wanted = greater(1, lesser(lesser(processors(), MOST_THREADS), task->count)),
           helpers = 0;
    struct crew crew = {.task = task,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER,
                        .slots = wanted * RESULTS_A_THREAD};
    pthread_t threads[MOST_THREADS];
    while (helpers + 1 < wanted && pthread_create(&threads[helpers], NULL, help, &crew) == 0)
        helpers++;
    for (size_t index = 0; index < task->count; index++) {
        void *result = next_result(&crew);
        task->take(task->context, index, result);
        free(result);
    }
    while (helpers)
        pthread_join(threads[--helpers], NULL);
}
