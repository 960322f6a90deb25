// A file with no name that only grows. It is in memory while it is small, and then in TMPDIR.
// Zeroed, it is empty. Errors end the command. One thread a file.
#ifndef GPUSHIM_MODEL_SCRATCH_H
#define GPUSHIM_MODEL_SCRATCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct scratch {
    int fd; // once it has bytes; the number then stays
    bool on_disk;
    uint64_t size_bytes;
};

// TMPDIR, or else /tmp.
const char *scratch_folder(void);

void scratch_append(struct scratch *scratch, const void *data, size_t size_bytes);
void scratch_read(const struct scratch *scratch, uint64_t offset, void *data, size_t size_bytes);
void scratch_close(struct scratch *scratch);

#endif
