// Runs zstd, and nothing else, over every chunk of a trace: no reader can be faster than this.
//
//   unpack PATH
//
// It prints, as JSON, the bytes that came out and the CPU time inside zstd.
#include "trace/format/buffer.h"
#include "trace/format/layout.h"
#include "trace/format/reader.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zstd.h>

static uint64_t cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint64_t time_chunk_ns(ZSTD_DCtx *zstd, int fd, const struct chunk_header *header) {
    static struct format_buffer stored_buffer, raw_buffer;
    uint8_t *stored = format_buffer_reuse(&stored_buffer, header->stored_bytes);
    uint8_t *raw = format_buffer_reuse(&raw_buffer, header->raw_bytes);
    off_t offset = (off_t)(header->offset + CHUNK_HEADER_BYTES);
    if (!stored || !raw || pread(fd, stored, header->stored_bytes, offset) != header->stored_bytes)
        errx(1, "cannot read a chunk");
    uint64_t start_ns = cpu_ns();
    if (ZSTD_decompressDCtx(zstd, raw, header->raw_bytes, stored, header->stored_bytes) !=
        header->raw_bytes)
        errx(1, "a chunk is damaged");
    return cpu_ns() - start_ns;
}

int main(int count, char **arguments) {
    if (count != 2)
        errx(2, "usage: unpack PATH");
    int fd = open(arguments[1], O_RDONLY);
    struct stat file;
    ZSTD_DCtx *zstd = ZSTD_createDCtx();
    if (fd < 0 || fstat(fd, &file) != 0 || !zstd)
        err(1, "%s", arguments[1]);
    uint64_t offset = SEGMENT_HEADER_BYTES, raw_bytes = 0, total_ns = 0;
    struct chunk_header header;
    enum read_status status;
    while ((status = segment_next_chunk(fd, (uint64_t)file.st_size, &offset, &header)) == READ_OK) {
        total_ns += time_chunk_ns(zstd, fd, &header);
        raw_bytes += header.raw_bytes;
    }
    if (status != READ_END)
        errx(1, "%s is not a whole trace", arguments[1]);
    printf("{\"raw_bytes\": %" PRIu64 ", \"cpu_ns\": %" PRIu64 "}\n", raw_bytes, total_ns);
    return 0;
}
