#include "trace/model/scratch.h"

#include "trace/model/heap.h"
#include "trace/model/number.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { IN_MEMORY_BYTES = 8 << 20, COPY_BYTES = 1 << 16 };

const char *scratch_folder(void) {
    const char *named = getenv("TMPDIR");
    return named && *named ? named : "/tmp";
}

static _Noreturn void give_up(void) {
    fail("cannot use a temporary file in %s: %s; set TMPDIR to a folder with room",
         scratch_folder(), strerror(errno));
}

static void write_all(int fd, const char *data, size_t size_bytes) {
    while (size_bytes) {
        ssize_t written = write(fd, data, size_bytes);
        if (written < 0)
            give_up();
        data += written;
        size_bytes -= (size_t)written;
    }
}

static void move_to_disk(struct scratch *scratch) {
    char *path = heap_printf("%s/gpushim-XXXXXX", scratch_folder()), buffer[COPY_BYTES];
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0 || unlink(path) != 0)
        give_up();
    free(path);
    for (uint64_t at = 0; at < scratch->size_bytes; at += sizeof buffer) {
        size_t size_bytes = lesser(sizeof buffer, scratch->size_bytes - at);
        scratch_read(scratch, at, buffer, size_bytes);
        write_all(fd, buffer, size_bytes);
    }
    scratch->on_disk = true;
    if (!scratch->size_bytes)
        scratch->fd = fd;
    else if (dup3(fd, scratch->fd, O_CLOEXEC) < 0 || close(fd) != 0)
        give_up();
}

void scratch_append(struct scratch *scratch, const void *data, size_t size_bytes) {
    if (!size_bytes)
        return;
    bool fits = scratch->size_bytes + size_bytes <= IN_MEMORY_BYTES;
    if (!scratch->size_bytes && fits)
        fits = (scratch->fd = memfd_create("gpushim", MFD_CLOEXEC)) >= 0;
    if (!fits && !scratch->on_disk)
        move_to_disk(scratch);
    write_all(scratch->fd, data, size_bytes);
    scratch->size_bytes += size_bytes;
}

void scratch_read(const struct scratch *scratch, uint64_t offset, void *data, size_t size_bytes) {
    if (pread(scratch->fd, data, size_bytes, (off_t)offset) != (ssize_t)size_bytes)
        give_up();
}

void scratch_close(struct scratch *scratch) {
    if (scratch->size_bytes)
        close(scratch->fd);
    *scratch = (struct scratch){0};
}
