#include "trace/cli/request_file.h"

#include "trace/common/message.h"
#include "trace/model/heap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOCK_TRIES = 200, LOCK_PAUSE_US = 5000 };

// Whoever can read the folder can hold its lock, and some file systems have none: go on without.
static int open_locked(const char *path) {
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        fail("cannot read %s: %s", path, strerror(errno));
    for (int i = 0; i < LOCK_TRIES && flock(folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK; i++)
        usleep(LOCK_PAUSE_US);
    return folder;
}

// Lines that the job would not obey must not be copied into a file that it will.
static char *read_trusted(const char *path, uid_t owner) {
    struct stat status;
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    bool trusted =
        fd >= 0 && fstat(fd, &status) == 0 && !message_distrust(MESSAGE_FILE_OF(status), owner);
    size_t size_bytes = trusted ? (size_t)status.st_size : 0;
    char *text = heap_zeroed(size_bytes + 1, 1);
    if (size_bytes && read(fd, text, size_bytes) != (ssize_t)size_bytes)
        text[0] = '\0';
    if (fd >= 0)
        close(fd);
    char *last = strrchr(text, '\n');
    *(last ? last + 1 : text) = '\0';
    return text;
}

// Root gives the file to the job's user, since the host's root is nobody inside some containers.
static bool fill(int fd, uid_t owner, const char *text) {
    if (geteuid() != owner && fchown(fd, owner, (gid_t)-1) != 0 && geteuid() != 0)
        return false;
    fchmod(fd, 0644);
    errno = ENOSPC;
    return write(fd, text, strlen(text)) == (ssize_t)strlen(text);
}

static void replace(const struct request_file *file, const char *path, const char *text) {
    char *draft = heap_printf("%s/.request-XXXXXX", file->folder);
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0 || !fill(fd, file->owner, text) || close(fd) != 0 || rename(draft, path) != 0) {
        int cause = errno;
        if (fd >= 0)
            unlink(draft);
        fail("cannot write the request %s: %s", path, strerror(cause));
    }
    free(draft);
}

// Commands that were killed leave their lines, so the oldest make way.
static const char *newest_lines(const char *text, size_t room_bytes) {
    size_t count = 0;
    for (const char *at = text; (at = strchr(at, '\n')); at++)
        count++;
    for (; count >= MESSAGE_REQUESTS_LIMIT || (count && strlen(text) > room_bytes); count--)
        text = strchr(text, '\n') + 1;
    return text;
}

static void change(const struct request_file *file, const char *line, bool wanted) {
    int folder = open_locked(file->folder);
    char *path = heap_printf("%s/%s" MESSAGE_REQUESTS_SUFFIX, file->folder, file->run);
    char *text = read_trusted(path, file->owner), *found = strstr(text, line);
    if (wanted && !found) {
        char *longer =
            heap_printf("%s%s", newest_lines(text, MESSAGE_FILE_BYTES - strlen(line)), line);
        replace(file, path, longer);
        free(longer);
    } else if (!wanted && found) {
        memmove(found, found + strlen(line), strlen(found + strlen(line)) + 1);
        if (*text)
            replace(file, path, text);
        else
            unlink(path);
    }
    free(text);
    free(path);
    close(folder);
}

void request_file_post(const struct request_file *file, const char *line) {
    change(file, line, true);
}

void request_file_withdraw(const struct request_file *file, const char *line) {
    change(file, line, false);
}
