// A preload that makes the disk under *.gpushim files slow, stalled or full. README.md lists its
// variables. Any thread.
#include "tests/sim/host.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/uio.h>

enum { MILLISECOND_NS = 1000000 };

static struct {
    uint64_t delay_ns, stall_ns, stall_after_bytes, capacity_bytes, free_bytes, short_bytes;
    const char *gate, *mark;
} disk;
static _Atomic uint64_t written_bytes;

__attribute__((constructor)) static void load_options(void) {
    disk.delay_ns = sim_number("SIM_DISK_DELAY_MS", 0) * MILLISECOND_NS;
    disk.stall_ns = sim_number("SIM_DISK_STALL_MS", 0) * MILLISECOND_NS;
    disk.stall_after_bytes = sim_number("SIM_DISK_STALL_AFTER", 0);
    disk.capacity_bytes = sim_number("SIM_DISK_CAPACITY", UINT64_MAX);
    disk.free_bytes = sim_number("SIM_DISK_FREE", UINT64_MAX);
    disk.short_bytes = sim_number("SIM_DISK_SHORT", UINT64_MAX);
    disk.gate = getenv("SIM_DISK_GATE");
    disk.mark = getenv("SIM_DISK_MARK");
}

// The writing thread may have a descriptor table of its own, which /proc/self does not show.
static bool is_trace(int fd) {
    static const char ending[] = ".gpushim";
    char link[48], path[4096];
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    int saved_errno = errno;
    ssize_t size = readlink(link, path, sizeof path), tail = sizeof ending - 1;
    errno = saved_errno;
    return size >= tail && memcmp(path + size - tail, ending, (size_t)tail) == 0;
}

static uint64_t least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static void leave_mark(void) {
    int fd = disk.mark ? open(disk.mark, O_WRONLY | O_CREAT | O_CLOEXEC, 0644) : -1;
    if (fd >= 0)
        close(fd);
}

static void hold(uint64_t duration_ns) {
    leave_mark();
    sim_wait_until(sim_now_ns() + duration_ns);
}

// Waits as asked, and gives the number of bytes that may be written, or -1.
static ssize_t admit(size_t size_bytes) {
    static atomic_flag stalled = ATOMIC_FLAG_INIT;
    if (disk.delay_ns)
        hold(disk.delay_ns);
    if (disk.stall_ns && written_bytes >= disk.stall_after_bytes &&
        !atomic_flag_test_and_set(&stalled))
        hold(disk.stall_ns);
    while (disk.gate && access(disk.gate, F_OK) == 0)
        hold(MILLISECOND_NS);
    uint64_t room_bytes = disk.capacity_bytes - least(written_bytes, disk.capacity_bytes);
    if (room_bytes == 0 && size_bytes > 0) {
        leave_mark();
        errno = ENOSPC;
        return -1;
    }
    size_bytes = least(size_bytes, least(room_bytes, disk.short_bytes));
    written_bytes += size_bytes;
    return (ssize_t)size_bytes;
}

SIM_EXPORT ssize_t write(int fd, const void *data, size_t size_bytes) {
    ssize_t allowed = is_trace(fd) ? admit(size_bytes) : (ssize_t)size_bytes;
    return allowed < 0 ? -1 : syscall(SYS_write, fd, data, allowed);
}

SIM_EXPORT ssize_t pwrite(int fd, const void *data, size_t size_bytes, off_t offset) {
    ssize_t allowed = is_trace(fd) ? admit(size_bytes) : (ssize_t)size_bytes;
    return allowed < 0 ? -1 : syscall(SYS_pwrite64, fd, data, allowed, offset);
}

SIM_EXPORT ssize_t pwrite64(int fd, const void *data, size_t size_bytes, off64_t offset) {
    return pwrite(fd, data, size_bytes, offset);
}

// Writing only the first part that has bytes is a short write, which callers must handle anyway.
SIM_EXPORT ssize_t writev(int fd, const struct iovec *parts, int count) {
    if (is_trace(fd))
        for (int i = 0; i < count; i++)
            if (parts[i].iov_len > 0)
                return write(fd, parts[i].iov_base, parts[i].iov_len);
    return syscall(SYS_writev, fd, parts, count);
}

// The descriptor may be the trace's or its folder's, so every one gets the same answer.
SIM_EXPORT int fstatvfs(int fd, struct statvfs *status) {
    __typeof__(fstatvfs) *next = dlsym(RTLD_NEXT, "fstatvfs");
    int result = next(fd, status);
    if (result == 0 && disk.free_bytes != UINT64_MAX) {
        uint64_t free_bytes = disk.free_bytes - least(written_bytes, disk.free_bytes);
        status->f_bfree = status->f_bavail = free_bytes / status->f_frsize;
    }
    return result;
}

SIM_EXPORT int fstatvfs64(int fd, struct statvfs64 *status) {
    _Static_assert(sizeof(struct statvfs64) == sizeof(struct statvfs), "a 64-bit host");
    return fstatvfs(fd, (struct statvfs *)status);
}
