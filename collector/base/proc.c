#include "collector/base/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collector/base/workers.h"

enum { PARENT_FIELD = 4, THREADS_FIELD = 20, START_FIELD = 22 };

// Bare system calls: another preload that tracks descriptors would take ours for the job's.
static int open_file(const char *path, int flags) {
    return (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | flags);
}

static size_t read_fully(int fd, char *out, size_t size) {
    size_t used = 0;
    for (long got; used < size && (got = syscall(SYS_read, fd, out + used, size - used)) > 0;)
        used += (size_t)got;
    return used;
}

size_t proc_read(const char *path, char *out, size_t size) {
    int fd = open_file(path, 0);
    size_t used = fd < 0 ? 0 : read_fully(fd, out, size - 1);
    out[used] = '\0';
    if (fd >= 0)
        syscall(SYS_close, fd);
    return used;
}

bool proc_contains(int pid, const char *file, const char *text, size_t text_size) {
    char block[16384];
    snprintf(block, sizeof block, "/proc/%d/%s", pid, file);
    int fd = open_file(block, 0);
    if (fd < 0)
        return false;
    bool found = false;
    memset(block, 0, text_size);
    for (size_t got;
         !found && (got = read_fully(fd, block + text_size, sizeof block - text_size));) {
        found = memmem(block, text_size + got, text, text_size) != NULL;
        memmove(block, block + got, text_size);
    }
    syscall(SYS_close, fd);
    return found;
}

// The name, in brackets, may itself hold brackets and spaces.
static bool read_status(const char *path, struct proc_status *status) {
    char line[1024] = "";
    proc_read(path, line, sizeof line);
    char *name = strchr(line, '('), *rest = strrchr(line, ')');
    if (!name || !rest || strlen(rest) < 3)
        return false;
    *status = (struct proc_status){.pid = (int)strtol(line, NULL, 10), .state = rest[2]};
    snprintf(status->name, sizeof status->name, "%.*s", (int)(rest - name - 1), name + 1);
    rest += 3;
    for (int field = PARENT_FIELD; field <= START_FIELD; field++) {
        long long value = strtoll(rest, &rest, 10);
        if (field == PARENT_FIELD)
            status->parent = (int)value;
        else if (field == THREADS_FIELD)
            status->thread_count = (unsigned)value;
        else if (field == START_FIELD)
            status->start_ticks = (uint64_t)value;
    }
    return true;
}

bool proc_status(int pid, struct proc_status *status) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    return read_status(path, status);
}

int proc_own_pid(void) {
    struct proc_status status;
    return read_status("/proc/self/stat", &status) ? status.pid : 0;
}

uint64_t proc_resident_bytes(void) {
    char line[256], *rest;
    proc_read("/proc/thread-self/statm", line, sizeof line);
    (void)strtoull(line, &rest, 10);
    return strtoull(rest, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE);
}

bool proc_thread_status(long thread, struct proc_status *status) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%ld/stat", thread);
    return read_status(path, status);
}

bool proc_main_signal_mask(sigset_t *mask) {
    static const char key[] = "\nSigBlk:";
    char text[8192];
    proc_read("/proc/self/status", text, sizeof text);
    const char *line = strstr(text, key);
    if (!line || !strchr(line + 1, '\n'))
        return false;
    sigemptyset(mask);
    uint64_t bits = strtoull(line + strlen(key), NULL, 16);
    for (int number = 1; bits; number++, bits >>= 1)
        if (bits & 1)
            sigaddset(mask, number);
    return true;
}

static unsigned count_our_threads(void) {
    DIR *listing = opendir("/proc/self/task");
    if (!listing)
        return 0;
    unsigned count = 0;
    struct proc_status thread;
    for (struct dirent *entry; (entry = readdir(listing));)
        count += proc_thread_status(strtol(entry->d_name, NULL, 10), &thread) &&
                 !strncmp(thread.name, WORKER_PREFIX, strlen(WORKER_PREFIX));
    closedir(listing);
    return count;
}

// The kernel's count includes the ended main thread. Ours are counted on both sides of it, so
// that one of ours ending or starting cannot hide one of the job's.
bool proc_job_is_gone(void) {
    static int pid;
    if (!pid)
        pid = proc_own_pid();
    struct proc_status first;
    if (!proc_thread_status(pid, &first) || first.state != 'Z')
        return false;
    unsigned ours = count_our_threads();
    return proc_thread_status(pid, &first) && first.thread_count == ours + 1 &&
           count_our_threads() == ours;
}
