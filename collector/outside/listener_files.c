#include "collector/outside/listener_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/log.h"
#include "collector/output/identity.h"
#include "collector/state.h"
#include "trace/common/message.h"

enum { NAME_BYTES = SETTING_WORD_BYTES + 16 };

static void close_if_open(int fd) {
    int saved = errno;
    if (fd >= 0)
        close(fd);
    errno = saved;
}

// Opening the folder makes NFS ask the server whether it has changed. A lookup by path would go on
// missing a new file for up to a minute.
static int open_folder(void) {
    return open(state.settings.dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

// What is not a regular file is never opened, and what was opened is judged again.
static const char *open_requests(int folder, const char *name, int *fd, struct stat *status) {
    if (fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) != 0)
        return NULL;
    const char *problem = message_distrust(MESSAGE_FILE_OF(*status), geteuid());
    if (problem)
        return problem;
    *fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (*fd < 0 || fstat(*fd, status) != 0) {
        close_if_open(*fd);
        *fd = -1;
        return errno == EACCES ? "the job's user cannot read it" : NULL;
    }
    return message_distrust(MESSAGE_FILE_OF(*status), geteuid());
}

static char *read_whole(int fd, size_t size_bytes) {
    char *text = malloc(size_bytes + 1);
    if (text && read(fd, text, size_bytes) == (ssize_t)size_bytes) {
        text[size_bytes] = '\0';
        return text;
    }
    free(text);
    return NULL;
}

char *listener_read_requests(void) {
    static bool warned;
    char name[NAME_BYTES];
    snprintf(name, sizeof name, "%s" MESSAGE_REQUESTS_SUFFIX, identity.run);
    struct stat status;
    int folder = open_folder(), fd = -1;
    const char *problem = folder < 0 ? NULL : open_requests(folder, name, &fd, &status);
    char *text = fd >= 0 && !problem ? read_whole(fd, (size_t)status.st_size) : NULL;
    if (problem && !warned)
        log_warn("%s/%s is not obeyed: %s", state.settings.dir, name, problem);
    warned |= problem != NULL;
    close_if_open(fd);
    close_if_open(folder);
    return text;
}

// Whoever else owned this folder could put answers in our mouth.
static int open_replies(const char *name) {
    int folder = open_folder();
    if (folder < 0)
        return -1;
    bool exists = mkdirat(folder, name, 0755) == 0 || errno == EEXIST;
    int fd = exists ? openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    close_if_open(folder);
    struct stat status;
    if (fd < 0 || (fstat(fd, &status) == 0 && (status.st_uid == geteuid() || !status.st_uid)))
        return fd;
    close(fd);
    errno = EPERM;
    return -1;
}

static bool replace(int folder, const char *key, const char *text) {
    char draft[NAME_BYTES];
    snprintf(draft, sizeof draft, ".%s", key);
    unlinkat(folder, draft, 0);
    int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0)
        return false;
    errno = ENOSPC;
    bool written = write(fd, text, strlen(text)) == (ssize_t)strlen(text);
    return close(fd) == 0 && written && renameat(folder, draft, folder, key) == 0;
}

bool listener_write_reply(const char *key, const char *text) {
    static bool warned;
    char name[NAME_BYTES], reason[128];
    snprintf(name, sizeof name, "%s" MESSAGE_REPLIES_SUFFIX, identity.run);
    int folder = open_replies(name);
    bool written = folder >= 0 && replace(folder, key, text);
    if (!written && !warned)
        log_warn("cannot answer a request in %s/%s: %s", state.settings.dir, name,
                 strerror_r(errno, reason, sizeof reason));
    warned |= !written;
    close_if_open(folder);
    return written;
}
