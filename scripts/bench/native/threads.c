// The job of 8 threads that launch empty kernels, each in its own stream. It is a library, so that
// profilers which live in Python can see it too. Call both functions from one thread.
#include "scripts/bench/native/driver.h"

#include <pthread.h>

#define EXPORT __attribute__((visibility("default")))

enum { THREADS = 8, LAUNCHES_A_STEP = 250 };

static pthread_barrier_t barrier;

static void *run_thread(void *unused) {
    CUstream stream = driver_new_stream();
    for (;;) {
        pthread_barrier_wait(&barrier);
        driver_launch_many(driver.cuLaunchKernel, stream, LAUNCHES_A_STEP);
        pthread_barrier_wait(&barrier);
    }
    return unused;
}

EXPORT void threads_start(void) {
    driver_start();
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, run_thread, NULL) != 0)
            driver_fail("pthread_create", "failed");
    }
}

// Returns when all have launched.
EXPORT void threads_step(void) {
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
}
