#include "trace/export/output.h"

#include "trace/format/reader.h"
#include "trace/model/heap.h"
#include "trace/model/progress.h"
#include "trace/model/run.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { BUFFER_BYTES = 1 << 16, LINKS_LIMIT = 40 };

static struct {
    const char *path;
    char *final;          // `path` with links followed
    char *volatile draft; // NULL when writing straight to a pipe or a device
    int fd;
    gzFile packer;
    char buffer[BUFFER_BYTES];
} output;

static void remove_draft(void) {
    if (output.draft)
        unlink(output.draft);
}

static void on_signal(int number) {
    remove_draft();
    signal(number, SIG_DFL);
    raise(number);
}

static void guard_draft(void) {
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXCPU};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (signal(endings[i], on_signal) == SIG_IGN)
            signal(endings[i], SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    fail_runs(remove_draft);
}

static _Noreturn void cannot_write(void) {
    fail("cannot write %s: %s", output.path, strerror(errno));
}

static ssize_t write_out(void *cookie, const char *data, size_t size_bytes) {
    (void)cookie;
    for (size_t done = 0; done < size_bytes;) {
        ssize_t written = output.packer
                              ? (ssize_t)gzfwrite(data + done, 1, size_bytes - done, output.packer)
                              : write(output.fd, data + done, size_bytes - done);
        if (written <= 0)
            cannot_write();
        done += (size_t)written;
    }
    return (ssize_t)size_bytes;
}

static bool holds_trace(const char *path, const struct stat *status) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct segment_header header;
    enum read_status result = segment_read_header(fd, (uint64_t)status->st_size, &header);
    close(fd);
    return status->st_size > 0 && result != READ_NOT_A_TRACE;
}

static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

// A new string. It is still a link only if that is the kernel's name for a pipe, as under /dev/fd.
static char *follow_links(const char *path, bool *is_link) {
    char *place = heap_printf("%s", path), target[PATH_MAX];
    struct stat status;
    for (int count = 0; (*is_link = lstat(place, &status) == 0 && S_ISLNK(status.st_mode));
         count++) {
        if (status.st_uid != geteuid() && status.st_uid != 0)
            fail("cannot write %s: it is a link that user %u made; remove it, or choose another "
                 "name",
                 place, (unsigned)status.st_uid);
        ssize_t length = readlink(place, target, sizeof target - 1);
        if (length <= 0 || count == LINKS_LIMIT)
            fail("cannot write %s: %s", path, strerror(length < 0 ? errno : ELOOP));
        target[length] = '\0';
        if (strncmp(target, "pipe:[", strlen("pipe:[")) == 0)
            break;
        char *next =
            heap_printf("%.*s%s", *target == '/' ? 0 : folder_length(place), place, target);
        free(place);
        place = next;
    }
    return place;
}

void output_check_link(const char *path) {
    free(follow_links(path, &(bool){false}));
}

// For output.final, which is not followed.
static int open_draft(void) {
    struct stat status;
    bool exists = lstat(output.final, &status) == 0 && S_ISREG(status.st_mode);
    if (text_ends_with(text_of(output.path), ".gpushim") ||
        (exists && holds_trace(output.final, &status)))
        fail("%s is a gpushim trace, or named as one; choose another name", output.path);
    mode_t mode = exists ? status.st_mode & 0666 : 0666;
    char *draft =
        heap_printf("%.*s.gpushim-export-XXXXXX", folder_length(output.final), output.final);
    guard_draft();
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        cannot_write();
    output.draft = draft;
    mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, mode & ~mask);
    return fd;
}

static bool is_standard_output(const char *path) {
    struct stat status;
    return strcmp(path, "-") == 0 ||
           (fstat(STDOUT_FILENO, &status) == 0 && path_leads_to(path, &status));
}

static int open_place(const char *path) {
    struct stat status;
    if (is_standard_output(path))
        return dup(STDOUT_FILENO);
    bool is_link;
    output.final = follow_links(path, &is_link);
    if (lstat(output.final, &status) == 0 && !S_ISREG(status.st_mode))
        return open(output.final, O_WRONLY | O_CLOEXEC | (is_link ? 0 : O_NOFOLLOW));
    return open_draft();
}

static FILE *open_stream(int fd) {
    const char *path = output.path;
    output.fd = fd;
    if (output.fd < 0)
        cannot_write();
    if (!output.draft)
        progress_stop();
    // The fastest level, since packing is what bounds a gzipped export.
    output.packer = text_ends_with(text_of(path), ".gz") ? gzdopen(output.fd, "wb1") : NULL;
    FILE *out = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_out});
    if (!out || (text_ends_with(text_of(path), ".gz") && !output.packer))
        fail_without_memory();
    setvbuf(out, output.buffer, _IOFBF, sizeof output.buffer);
    return out;
}

FILE *output_open(const char *path) {
    output.path = path;
    return open_stream(open_place(path));
}

FILE *output_open_anew(const char *path) {
    output.path = path;
    output.final = heap_printf("%s", path);
    return open_stream(open_draft());
}

void output_finish(FILE *out) {
    if (fclose(out) != 0 || (output.packer ? gzclose(output.packer) : close(output.fd)) != 0)
        cannot_write();
    char *draft = output.draft;
    if (draft && rename(draft, output.final) != 0)
        cannot_write();
    output.draft = NULL;
    free(draft);
    free(output.final);
    output.final = NULL;
}

void output_announce(const char *path) {
    struct stat status;
    if (is_standard_output(path) || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    char *printable = text_printable(text_of(path));
    printf("wrote %s\n", printable);
    free(printable);
}

void output_make_folder_in(const char *root, const char *path) {
    struct stat status;
    char *copy = heap_printf("%s/", path);
    for (char *slash = copy; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(copy, 0777) != 0 && errno != EEXIST)
            fail("cannot make the folder %s: %s", copy, strerror(errno));
        if (strlen(copy) > strlen(root) && lstat(copy, &status) == 0 && S_ISLNK(status.st_mode))
            fail("cannot make the folder %s: it is a link; remove it", copy);
        *slash = '/';
    }
    free(copy);
}

void output_make_folder(const char *path) {
    output_make_folder_in(path, path);
}
