#include "collector/output/trace_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collector/base/clock.h"
#include "collector/log.h"
#include "collector/output/identity.h"
#include "collector/state.h"

enum {
    SEGMENTS_LIMIT = 64,
    NAME_TRIES = 10000,
    HIGH_DESCRIPTOR = 512,
    SPACE_CHECK_BYTES = 4 << 20,
    MOST_SPARED_BYTES = 1 << 30,
};

// The files that exist are segments [oldest, next).
static struct segment {
    unsigned number; // in its name, which may skip ahead of files that were in the way
    uint64_t size_bytes;
} segments[SEGMENTS_LIMIT];
static uint32_t oldest, next;
static uint64_t total_bytes;
static unsigned namesakes; // earlier traces in the folder with our run, rank, host and pid
static long named_rank;
static int fd = -1;
static struct stat identity_of_file;

static struct segment *segment_at(uint32_t index) {
    return &segments[index % SEGMENTS_LIMIT];
}

static void spell_for_rank(char *out, size_t size, unsigned number, long rank) {
    const struct settings *settings = &state.settings;
    char namesake[16] = "", part[16] = "";
    if (namesakes)
        snprintf(namesake, sizeof namesake, "_%u", namesakes + 1);
    if (number)
        snprintf(part, sizeof part, ".%u", number);
    snprintf(out, size, "%s/%s%s%s-rank%ld-%s-%d%s%s.gpushim", settings->dir, settings->prefix,
             settings->prefix[0] ? "-" : "", identity.run, rank, identity.host, identity.pid,
             namesake, part);
}

static void spell_path(char *out, size_t size, unsigned number) {
    spell_for_rank(out, size, number, named_rank);
}

static bool give_up(const char *action, const char *path, int error) {
    char reason[128];
    log_warn("cannot %s %s: %s; recording has stopped, and the job runs on", action, path,
             strerror_r(error, reason, sizeof reason));
    return false;
}

static bool give_up_writing(int error) {
    char path[TRACE_PATH_BYTES];
    spell_path(path, sizeof path, segment_at(next - 1)->number);
    return give_up("write to", path, error);
}

static bool make_folder(void) {
    char path[SETTING_PATH_BYTES];
    memcpy(path, state.settings.dir, sizeof path);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0777);
    }
    return mkdir(path, 0777) == 0 || errno == EEXIST || give_up("make the folder", path, errno);
}

// The number is moved out of the way of anything on this thread that writes to standard error,
// and of the job's own numbers if the descriptor table is shared after all.
static int open_high(const char *path, int flags) {
    int low = (int)syscall(SYS_openat, AT_FDCWD, path,
                           O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW | flags, 0666);
    int high = low < 0 ? -1 : (int)syscall(SYS_fcntl, low, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (high < 0)
        return low;
    syscall(SYS_close, low);
    return high;
}

static bool is_still_ours(void) {
    struct stat now;
    return fd >= 0 && fstat(fd, &now) == 0 && now.st_dev == identity_of_file.st_dev &&
           now.st_ino == identity_of_file.st_ino;
}

bool trace_files_close(void) {
    bool closed = !is_still_ours() || close(fd) == 0;
    fd = -1;
    return closed || give_up_writing(errno);
}

static void delete_oldest(void) {
    char path[TRACE_PATH_BYTES];
    struct segment *segment = segment_at(oldest++);
    spell_path(path, sizeof path, segment->number);
    unlink(path);
    total_bytes -= segment->size_bytes;
}

static bool create(void) {
    char path[TRACE_PATH_BYTES];
    unsigned number = next ? segment_at(next - 1)->number + 1 : 0;
    for (int tries = 0; tries < NAME_TRIES; tries++) {
        spell_path(path, sizeof path, number);
        fd = open_high(path, O_CREAT | O_EXCL);
        if (fd >= 0 || errno != EEXIST)
            break;
        *(next ? &number : &namesakes) += 1;
    }
    if (fd < 0 || fstat(fd, &identity_of_file) != 0)
        return give_up("create", path, errno);
    if (next - oldest == SEGMENTS_LIMIT)
        delete_oldest();
    *segment_at(next++) = (struct segment){number, 0};
    return true;
}

bool trace_files_begin_segment(void) {
    uint8_t header[SEGMENT_HEADER_BYTES];
    segment_header_encode(header, identity.process_id, next);
    if (!next)
        named_rank = identity.rank;
    if (!(next ? trace_files_close() : make_folder()) || !create())
        return false;
    trace_files_make_room(sizeof header);
    return trace_files_write(header, sizeof header);
}

// Network file systems cannot rename on condition, but only a dead process can have had this name.
static bool move(uint32_t index, long from_rank, long to_rank) {
    char from[TRACE_PATH_BYTES], to[TRACE_PATH_BYTES];
    spell_for_rank(from, sizeof from, segment_at(index)->number, from_rank);
    spell_for_rank(to, sizeof to, segment_at(index)->number, to_rank);
    return lstat(to, &(struct stat){0}) != 0 && rename(from, to) == 0;
}

void trace_files_rename(void) {
    long rank = identity.rank;
    if (rank == named_rank)
        return;
    uint32_t moved = oldest;
    while (moved < next && move(moved, named_rank, rank))
        moved++;
    if (moved == next) {
        named_rank = rank;
        return;
    }
    while (moved > oldest)
        move(--moved, rank, named_rank);
    log_warn("the trace of rank %ld could not be renamed, so its name says rank %ld", rank,
             named_rank);
}

bool trace_files_make_room(size_t size_bytes) {
    uint64_t limit_bytes = state.settings.max_size_bytes;
    if (segment_at(next - 1)->size_bytes + size_bytes > limit_bytes)
        return false;
    while (total_bytes + size_bytes > limit_bytes)
        delete_oldest();
    return true;
}

static bool reopen(void) {
    char path[TRACE_PATH_BYTES];
    spell_path(path, sizeof path, segment_at(next - 1)->number);
    fd = open_high(path, 0);
    return is_still_ours() || give_up_writing(fd < 0 ? errno : ESTALE);
}

// The last hundredth of the disk is left for the job's checkpoints. A shared file system is asked
// seldom.
static bool disk_has_room(size_t size_bytes) {
    static uint64_t next_check_ns, unchecked_bytes;
    unchecked_bytes += size_bytes;
    struct statvfs disk;
    if ((clock_now_ns() < next_check_ns && unchecked_bytes < SPACE_CHECK_BYTES) ||
        fstatvfs(fd, &disk) != 0 || !disk.f_blocks)
        return true;
    uint64_t spared_bytes = (uint64_t)disk.f_blocks / 100 * disk.f_frsize;
    uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    if (spared_bytes > MOST_SPARED_BYTES)
        spared_bytes = MOST_SPARED_BYTES;
    unchecked_bytes = 0;
    next_check_ns =
        free_bytes < 2 * spared_bytes + SPACE_CHECK_BYTES ? 0 : clock_now_ns() + 10 * SECOND;
    if (free_bytes >= spared_bytes + size_bytes)
        return true;
    log_warn("the disk that holds %s is nearly full; recording has stopped, and the job runs on",
             state.settings.dir);
    return false;
}

bool trace_files_write(const void *bytes, size_t size_bytes) {
    if ((!is_still_ours() && !reopen()) || !disk_has_room(size_bytes))
        return false;
    for (size_t done = 0; done < size_bytes;) {
        ssize_t written = write(fd, (const char *)bytes + done, size_bytes - done);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return give_up_writing(written ? errno : ENOSPC);
        done += (size_t)written;
    }
    segment_at(next - 1)->size_bytes += size_bytes;
    total_bytes += size_bytes;
    return true;
}

void trace_files_first_path(char *out, size_t size) {
    spell_path(out, size, segment_at(oldest)->number);
}
