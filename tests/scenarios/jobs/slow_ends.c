// A preload that draws out the end of every thread, as a busy machine may. Once the other
// destructors have run, a sanitizer's too, the thread prints `ends NAME` and stays until it is
// joined. The process in turn gives its threads a moment to get that far before it goes.
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/scenarios/jobs/check.h"

enum { POLL_US = 1000, PROCESS_END_US = 200000 };

struct start {
    void *(*run)(void *);
    void *argument;
};

static pthread_key_t key;
static _Atomic pthread_t awaited;

static void end_thread(void *round) {
    if ((uintptr_t)round < PTHREAD_DESTRUCTOR_ITERATIONS) {
        pthread_setspecific(key, (char *)round + 1);
        return;
    }
    char name[16] = "", line[32];
    prctl(PR_GET_NAME, name);
    size_t size = (size_t)snprintf(line, sizeof line, "ends %s\n", name);
    EXPECT(write(STDOUT_FILENO, line, size) >= 0 || errno == EBADF); // it may have no descriptors
    while (awaited != pthread_self())
        usleep(POLL_US);
}

static void end_process(void) {
    usleep(PROCESS_END_US);
}

__attribute__((constructor)) static void prepare(void) {
    pthread_key_create(&key, end_thread);
    atexit(end_process);
}

static void *enter(void *given) {
    struct start start = *(struct start *)given;
    free(given);
    pthread_setspecific(key, (void *)1);
    return start.run(start.argument);
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument) {
    __typeof__(pthread_create) *real = dlsym(RTLD_NEXT, "pthread_create");
    struct start *start = malloc(sizeof *start);
    EXPECT(start);
    *start = (struct start){run, argument};
    return real(thread, attributes, enter, start);
}

EXPORT int pthread_join(pthread_t thread, void **result) {
    int error;
    do {
        awaited = thread;
        usleep(POLL_US);
    } while ((error = pthread_tryjoin_np(thread, result)) == EBUSY);
    awaited = 0;
    return error;
}
