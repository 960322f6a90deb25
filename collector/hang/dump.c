#include "collector/hang/dump.h"

#include <stdlib.h>

#include "collector/base/proc.h"
#include "collector/base/workers.h"
#include "collector/nccl/communicators.h"
#include "collector/nccl/library.h"
#include "collector/output/identity.h"
#include "collector/stacks/python_others.h"
#include "collector/steps/step_thread.h"
#include "collector/windows/plans.h"

#define STILL_NS (50 * MILLISECOND)
#define CALLS_WAIT_NS (500 * MILLISECOND)
enum { COMMUNICATORS_MOST = DUMP_ROWS_LIMIT / 4 };

// Each kind has a limit, so that there is always room.
static struct dump_row *add_row(struct dump *dump, enum record_kind kind) {
    dump->rows[dump->count].kind = kind;
    return &dump->rows[dump->count++];
}

// Threads are the first rows.
static struct record_dump_thread *thread_row(struct dump *dump, uint32_t id) {
    for (size_t i = 0; i < dump->count; i++)
        if (dump->rows[i].thread.thread == id)
            return &dump->rows[i].thread;
    if (!id || dump->count == DUMP_THREADS_LIMIT)
        return NULL;
    struct record_dump_thread *row = &add_row(dump, RECORD_DUMP_THREAD)->thread;
    row->thread = id;
    return row;
}

// The outermost one's name. A launch that takes the short way spends no store on its own.
static const char *call_of(struct thread *thread) {
    if (!thread)
        return NULL;
    const char *of_nccl = thread->nccl.function;
    const struct api *api = thread->inside;
    if (of_nccl || api)
        return of_nccl ? of_nccl : api->name;
    return thread->passage == PASSAGE_WORK ? "cuLaunchKernel" : NULL;
}

bool dump_sees_a_call(void) {
    for (size_t i = 0, count = threads_count(); i < count; i++)
        if (call_of(threads_at(i)))
            return true;
    return false;
}

static void add_callers(struct dump *dump) {
    for (size_t i = 0, count = threads_count(); i < count; i++) {
        struct thread *thread = threads_at(i);
        const char *call = call_of(thread);
        struct record_dump_thread *row = call ? thread_row(dump, thread->id) : NULL;
        if (row)
            row->api = names_intern(call, NAME_OF_CODE);
    }
}

static bool stays_in_call(const struct record_dump_thread *row) {
    for (size_t i = 0, count = threads_count(); i < count; i++) {
        const char *call = call_of(threads_at(i));
        if (call && threads_at(i)->id == row->thread)
            return names_intern(call, NAME_OF_CODE) == row->api;
    }
    return false;
}

static void add_python_stack(void *dump, uint32_t thread, uint32_t stack, bool moving) {
    struct record_dump_thread *row = thread_row(dump, thread);
    if (!row)
        return;
    row->stack = stack;
    row->flags |= moving ? THREAD_MOVING : 0;
}

// It opens files, and so has a thread of its own.
static void describe_threads(void *argument) {
    struct dump *dump = argument;
    python_others_each(add_python_stack, dump);
    for (size_t i = 0; i < dump->count; i++) {
        struct record_dump_thread *row = &dump->rows[i].thread;
        struct proc_status status;
        if (!proc_thread_status(row->thread, &status))
            continue;
        row->name = names_intern(status.name, NAME_OF_LABEL);
        row->state = (uint8_t)status.state;
    }
}

// NEVER if unknown. The kernel makes the id of a thread's clock from the thread's.
static uint64_t processor_ns(uint32_t thread) {
    enum { OF_ONE_THREAD = 6 };
    struct timespec used;
    if (clock_gettime((clockid_t)(~thread << 3 | OF_ONE_THREAD), &used) != 0)
        return NEVER;
    return (uint64_t)used.tv_sec * SECOND + (uint64_t)used.tv_nsec;
}

static void look_again(struct dump *dump) {
    uint64_t before_ns[DUMP_THREADS_LIMIT];
    size_t count = dump->count;
    for (size_t i = 0; i < count; i++)
        before_ns[i] = processor_ns(dump->rows[i].thread.thread);
    bell_sleep(STILL_NS);
    for (size_t i = 0; i < count; i++) {
        struct record_dump_thread *row = &dump->rows[i].thread;
        if (before_ns[i] != NEVER && before_ns[i] == processor_ns(row->thread))
            row->flags |= THREAD_STILL;
        if (row->api && stays_in_call(row))
            dump->head.flags |= DUMP_IN_CALL;
    }
}

static void add_threads(struct dump *dump, const struct sticky_error *error) {
    thread_row(dump, (uint32_t)identity.pid)->flags = THREAD_MAIN;
    struct record_dump_thread *failed = error ? thread_row(dump, error->thread) : NULL;
    add_callers(dump);
    workers_run(&(struct worker){WORKER_PREFIX "dump", describe_threads, dump, true});
    if (failed) {
        failed->api = error->api;
        failed->stack = error->stack;
    }
    if (!error)
        look_again(dump);
}

static void add_calls(struct dump *dump) {
    const struct record_recent *calls;
    size_t count = step_thread_last_calls(&calls, clock_now_ns() + CALLS_WAIT_NS);
    for (const struct record_recent *call = calls; call < calls + count; call++)
        add_row(dump, RECORD_DUMP_CALL)->call =
            (struct record_dump_call){.time_ns = call->time_ns,
                                      .amount = call->amount,
                                      .thread = call->thread,
                                      .api = call->api,
                                      .name = call->name,
                                      .category = call->category};
}

static void add_operations(struct dump *dump, const struct communicator *communicator,
                           size_t most) {
    struct operation_note notes[COMMUNICATOR_LATEST];
    size_t count = communicators_latest(communicator, notes);
    for (size_t i = count > most ? count - most : 0; i < count; i++)
        add_row(dump, RECORD_DUMP_COLLECTIVE)->collective = (struct record_dump_collective){
            .communicator = communicator->description.number,
            .sequence = notes[i].sequence,
            .bytes = notes[i].bytes,
            .peer = notes[i].peer,
            .type = names_intern(nccl_types[notes[i].type].name, NAME_OF_CODE),
            .operation = notes[i].operation};
}

// The newest ones share the rows that are left.
static void add_communicators(struct dump *dump) {
    size_t end = communicators_count(), count = end < COMMUNICATORS_MOST ? end : COMMUNICATORS_MOST;
    size_t rows_each = count ? (DUMP_ROWS_LIMIT - dump->count) / count : 0;
    for (size_t i = end - count; i < end; i++) {
        const struct communicator *communicator = communicators_at(i);
        if (!communicator)
            continue;
        add_row(dump, RECORD_DUMP_TRAFFIC)->traffic =
            (struct record_dump_traffic){.communicator = communicator->description.number,
                                         .collectives = communicator->collectives,
                                         .sends = communicator->sends,
                                         .receives = communicator->receives};
        add_operations(dump, communicator, rows_each - 1);
    }
}

struct dump *dump_make(const struct sticky_error *error) {
    struct dump *dump = calloc(1, sizeof *dump + DUMP_ROWS_LIMIT * sizeof *dump->rows);
    if (!dump)
        return NULL;
    add_threads(dump, error);
    add_calls(dump);
    add_communicators(dump);
    dump->head.time_ns = clock_now_ns();
    dump->head.steps = plans_status().steps;
    dump->head.launches = threads_totals().launches;
    return dump;
}
