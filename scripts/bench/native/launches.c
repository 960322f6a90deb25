// launches THREADS MILLISECONDS: times short bursts of launches through the entry that a job is
// given and through the driver's own address, in pairs. All threads use the same entry at once, so
// that any contention in a hook shows. Prints JSON: each pair's nanoseconds a launch.
#include "scripts/bench/native/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { BURST = 100, MOST_THREADS = 64, MOST_PAIRS = 20000, WARM_UP_PAIRS = 50 };
enum { GIVEN, DIRECT, ENTRIES };

static launch_function *entries[ENTRIES];
static pthread_barrier_t barrier;
static uint64_t length_ns;
static _Atomic int pair_limit = MOST_PAIRS;
static uint64_t spent_ns[MOST_THREADS][MOST_PAIRS][ENTRIES];

// A preload replaces dlsym, but not the versioned one that libc's own handle gives.
static launch_function *direct_entry(void) {
    static const char *const PLACES[][2] = {
        {"libc.so.6", "GLIBC_2.34"}, {"libdl.so.2", "GLIBC_2.2.5"}, {"libdl.so.2", "GLIBC_2.17"}};
    for (size_t i = 0; i < sizeof PLACES / sizeof *PLACES; i++) {
        void *library = dlopen(PLACES[i][0], RTLD_NOW);
        void *lookup = library ? dlvsym(library, "dlsym", PLACES[i][1]) : NULL;
        if (lookup)
            return (launch_function *)((__typeof__(dlsym) *)lookup)(driver.library,
                                                                    "cuLaunchKernel");
    }
    driver_fail("cannot bypass the hooks", "libc's own dlsym was not found");
}

static uint64_t time_burst(launch_function *launch, CUstream stream) {
    pthread_barrier_wait(&barrier);
    uint64_t start_ns = now_ns();
    driver_launch_many(launch, stream, BURST);
    uint64_t duration_ns = now_ns() - start_ns;
    CHECK(driver.cuStreamSynchronize(stream));
    return duration_ns;
}

static void *run_thread(void *row) {
    uint64_t(*pairs)[ENTRIES] = row;
    CUstream stream = driver_new_stream();
    uint64_t end_ns = now_ns() + length_ns;
    // One seed for all: the order is the same in each thread, and in step with nothing periodic.
    unsigned seed = 1;
    for (int pair = 0; pair < pair_limit; pair++) {
        // Set ahead of this pair's barriers, so that every thread stops after the same pair.
        if (row == spent_ns[0] && pair >= 2 * WARM_UP_PAIRS && now_ns() > end_ns)
            pair_limit = pair + 1;
        int first = (rand_r(&seed) >> 8) & 1;
        pairs[pair][first] = time_burst(entries[first], stream);
        pairs[pair][!first] = time_burst(entries[!first], stream);
    }
    return NULL;
}

static void print_times(const char *key, int entry, int threads) {
    printf(", \"%s\": [", key);
    for (int pair = WARM_UP_PAIRS; pair < pair_limit; pair++) {
        uint64_t sum_ns = 0;
        for (int thread = 0; thread < threads; thread++)
            sum_ns += spent_ns[thread][pair][entry];
        printf("%s%.2f", pair > WARM_UP_PAIRS ? "," : "", (double)sum_ns / threads / BURST);
    }
    printf("]");
}

int main(int argc, char **argv) {
    int count = argc == 3 ? (int)strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > MOST_THREADS)
        driver_fail("usage", "launches THREADS MILLISECONDS, with 1 to 64 threads");
    length_ns = strtoull(argv[2], NULL, 10) * 1000000;
    driver_start();
    entries[GIVEN] = driver.cuLaunchKernel;
    entries[DIRECT] = direct_entry();

    pthread_t threads[MOST_THREADS];
    pthread_barrier_init(&barrier, NULL, (unsigned)count);
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, run_thread, spent_ns[i]) != 0)
            driver_fail("pthread_create", "failed");
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);

    printf("{\"launches_each_way\": %d", pair_limit * count * BURST);
    print_times("given_ns", GIVEN, count);
    print_times("direct_ns", DIRECT, count);
    printf("}\n");
    return 0;
}
