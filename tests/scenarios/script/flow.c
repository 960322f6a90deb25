// Verbs for loops, threads, and keeping in step with the test.
#include "tests/scenarios/script/script.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>

enum { THREAD_LIMIT = 1024, SMALL_STACK_BYTES = 64 << 10 };

static pthread_t background[THREAD_LIMIT];
static size_t background_count;
static atomic_bool background_ending;
static sem_t started, frozen;

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void repeat(const struct statement *s) {
    for (uint64_t left = number(s, 0); left > 0; left--)
        script_run(s->block);
}

static void during(const struct statement *s) {
    for (uint64_t end_ns = now_ns() + number(s, 0) * 1000000; now_ns() < end_ns;)
        script_run(s->block);
}

static void until_file(const struct statement *s) {
    while (access(s->words[0], F_OK) != 0)
        script_run(s->block);
}

static void *run_once(void *block) {
    script_run(block);
    return NULL;
}

static void *run_again_and_again(void *block) {
    script_run(block);
    sem_post(&started);
    while (!background_ending)
        script_run(block);
    return NULL;
}

static void run_threads(size_t count, void *(*run)(void *), void *argument) {
    pthread_t *all = calloc(count, sizeof *all);
    EXPECT(all);
    for (size_t i = 0; i < count; i++)
        CHECK(pthread_create(&all[i], NULL, run, argument));
    for (size_t i = 0; i < count; i++)
        CHECK(pthread_join(all[i], NULL));
    free(all);
}

static void threads(const struct statement *s) {
    run_threads(number(s, 0), run_once, s->block);
}

// Threads that all start the block at the same moment, and stay until all have ended it.
struct crowd {
    const struct statement *block;
    pthread_barrier_t ready;
};

static void *run_with_crowd(void *argument) {
    struct crowd *crowd = argument;
    pthread_barrier_wait(&crowd->ready);
    script_run(crowd->block);
    pthread_barrier_wait(&crowd->ready);
    return NULL;
}

static void at_once(const struct statement *s) {
    struct crowd crowd = {.block = s->block};
    CHECK(pthread_barrier_init(&crowd.ready, NULL, (unsigned)number(s, 0)));
    run_threads(number(s, 0), run_with_crowd, &crowd);
}

static void detached(const struct statement *s) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run_once, s->block));
    CHECK(pthread_detach(thread));
}

static void small_stack(const struct statement *s) {
    pthread_attr_t attributes;
    pthread_t thread;
    CHECK(pthread_attr_init(&attributes));
    CHECK(pthread_attr_setstacksize(&attributes, SMALL_STACK_BYTES));
    CHECK(pthread_create(&thread, &attributes, run_once, s->block));
    CHECK(pthread_join(thread, NULL));
}

static void await(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0)
        EXPECT(errno == EINTR);
}

// Returns once each new thread has been through the block.
static void start_background(const struct statement *s) {
    CHECK(sem_init(&started, 0, 0));
    for (uint64_t left = number(s, 0); left > 0; left--) {
        EXPECT(background_count < THREAD_LIMIT);
        CHECK(pthread_create(&background[background_count++], NULL, run_again_and_again, s->block));
        await(&started);
    }
}

static void join_background(const struct statement *s) {
    (void)s;
    background_ending = true;
    while (background_count > 0)
        CHECK(pthread_join(background[--background_count], NULL));
    background_ending = false;
}

static void stay_here(int signal_number) {
    (void)signal_number;
    sem_post(&frozen);
    for (;;)
        pause();
}

// Each thread stops for good at whatever instruction it has reached.
static void freeze_background(const struct statement *s) {
    (void)s;
    CHECK(sem_init(&frozen, 0, 0));
    signal(SIGUSR1, stay_here);
    while (background_count > 0) {
        CHECK(pthread_kill(background[--background_count], SIGUSR1));
        await(&frozen);
    }
}

static void allow_cancel(const struct statement *s) {
    (void)s;
    // NOLINTNEXTLINE(cert-pos47-c,concurrency-thread-canceltype-asynchronous): the point of it
    CHECK(pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL));
}

static void cancel_background(const struct statement *s) {
    (void)s;
    while (background_count > 0) {
        CHECK(pthread_cancel(background[--background_count]));
        CHECK(pthread_join(background[background_count], NULL));
    }
}

struct doomed {
    const struct statement *block;
    bool finished;
};

static void *run_doomed(void *argument) {
    struct doomed *doomed = argument;
    CHECK(pthread_cancel(pthread_self()));
    script_run(doomed->block);
    doomed->finished = true;
    pthread_testcancel();
    return NULL;
}

// The block runs with a cancellation pending, and fails if it meets a cancellation point.
static void cancel_pending(const struct statement *s) {
    struct doomed doomed = {s->block, false};
    pthread_t thread;
    void *result;
    CHECK(pthread_create(&thread, NULL, run_doomed, &doomed));
    CHECK(pthread_join(thread, &result));
    EXPECT(doomed.finished);
    EXPECT(result == PTHREAD_CANCELED);
}

static void sleep_us(uint64_t microseconds) {
    struct timespec left = {(time_t)(microseconds / 1000000),
                            (long)(microseconds % 1000000 * 1000)};
    while (nanosleep(&left, &left) != 0)
        EXPECT(errno == EINTR);
}

static void sleep_long(const struct statement *s) {
    sleep_us(number(s, 0) * 1000);
}

static void sleep_short(const struct statement *s) {
    sleep_us(number(s, 0));
}

static void say(const struct statement *s) {
    puts(s->words[0]);
}

static void say_time(const struct statement *s) {
    printf("%s %llu\n", s->words[0], (unsigned long long)now_ns());
}

// Says the word, and waits for a byte on standard input.
static void wait_for_test(const struct statement *s) {
    char byte;
    say(s);
    EXPECT(read(STDIN_FILENO, &byte, 1) == 1);
}

const struct verb flow_verbs[] = {
    {"repeat", "COUNT [...]", repeat},
    {"during", "MS [...]", during},
    {"until-file", "PATH [...]", until_file},
    {"threads", "COUNT [...]", threads},
    {"at-once", "COUNT [...]", at_once},
    {"detached", "[...]", detached},
    {"small-stack", "[...]", small_stack},
    {"background", "COUNT [...]", start_background},
    {"join", "", join_background},
    {"freeze", "", freeze_background},
    {"allow-cancel", "", allow_cancel},
    {"cancel", "", cancel_background},
    {"cancel-pending", "[...]", cancel_pending},
    {"sleep", "MS", sleep_long},
    {"usleep", "US", sleep_short},
    {"say", "WORD", say},
    {"say-time", "WORD", say_time},
    {"wait", "WORD", wait_for_test},
    {0},
};
