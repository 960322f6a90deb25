#include "collector/base/workers.h"

#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collector/base/loader.h"
#include "collector/calls/threads.h"

// Newer than the oldest headers that we build with; the same on every processor.
enum { SYSCALL_CLOSE_RANGE = 436, CLOSE_RANGE_WITH_UNSHARE = 2 };

enum { STACK_BYTES = 2 << 20 };

// The copies must go at once, or a pipe that the job closes would never reach its end.
static void close_copied_files(DIR *listing) {
    for (struct dirent *entry; (entry = readdir(listing));) {
        long fd = strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && fd != dirfd(listing))
            syscall(SYS_close, fd);
    }
}

static atomic_bool files_are_shared;

bool workers_files_are_private(void) {
    return !files_are_shared;
}

static void make_files_private(void) {
    if (syscall(SYSCALL_CLOSE_RANGE, 0U, ~0U, CLOSE_RANGE_WITH_UNSHARE) == 0)
        return;
    const char *path = "/proc/thread-self/fd";
    if (access(path, R_OK) != 0 || unshare(CLONE_FILES) != 0) {
        files_are_shared = true;
        return;
    }
    syscall(SYS_close, 0); // leaves room for the listing in a full table
    DIR *listing = opendir(path);
    if (!listing)
        return;
    close_copied_files(listing);
    closedir(listing);
}

static void *enter(void *argument) {
    const struct worker *worker = argument;
    threads_local.ours = true;
    prctl(PR_SET_NAME, worker->name);
    if (worker->private_files)
        make_files_private();
    worker->run(worker->argument);
    loader_forget_error(); // a library that it used may have left one
    return NULL;
}

static atomic_bool process_is_ending;

void workers_stay_from_now(void) {
    process_is_ending = true;
}

static void *enter_detached(void *argument) {
    enter(argument);
    while (process_is_ending)
        pause();
    return NULL;
}

static bool create(const struct worker *worker, void *(*entry)(void *), pthread_t *thread) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    // A job that locks its memory locks all of each stack. One with much thread-local data needs
    // more.
    pthread_attr_t modest;
    pthread_attr_init(&modest);
    pthread_attr_setstacksize(&modest, STACK_BYTES);
    int error = pthread_create(thread, &modest, entry, (void *)worker);
    pthread_attr_destroy(&modest);
    if (error)
        error = pthread_create(thread, NULL, entry, (void *)worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error == 0;
}

bool workers_start(const struct worker *worker) {
    pthread_t thread;
    return create(worker, enter_detached, &thread) && pthread_detach(thread) == 0;
}

bool workers_run(const struct worker *worker) {
    pthread_t thread;
    return create(worker, enter, &thread) && pthread_join(thread, NULL) == 0;
}

void workers_run_here(const struct worker *worker) {
    sigset_t all, before;
    char name[16] = "";
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    prctl(PR_GET_NAME, name);
    prctl(PR_SET_NAME, worker->name);
    struct thread_local_part own = threads_local;
    threads_local = (struct thread_local_part){.ours = true};
    worker->run(worker->argument);
    threads_local = own;
    prctl(PR_SET_NAME, name);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
