#include "trace/import/input/input.h"

#include "trace/import/input/crc.h"
#include "trace/model/progress.h"
#include "trace/model/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

enum { PACKED_BYTES = 1 << 16, MAGIC_BYTES = 4, ZSTD_WINDOW_LOG = 31 };

// Real traces shrink to a 10th or a 50th. The ratio only counts once there is this much.
#define RATIO_FROM_BYTES (UINT64_C(256) << 20)
enum { RATIO_LIMIT = 500, UNPACKED_LIMIT_GIB = 1024 };

struct input {
    const char *path;
    int fd;
    uint64_t file_bytes; // 0 for a pipe
    enum { PLAIN, GZIP, ZSTD } packing;
    z_stream gzip;
    uint32_t crc;        // of the member so far
    uint64_t last_bytes; // the last eight that gzip took, which at a member's end are its trailer
    ZSTD_DCtx *zstd;
    bool inside; // a gzip member or a zstd frame
    bool drained, ended;
    char problem[160];
    uint64_t packed_bytes, unpacked_bytes;
    struct scratch whole;

    unsigned char packed[PACKED_BYTES];
    size_t packed_at, packed_size;
    char head[INPUT_HEAD_BYTES];
    size_t head_at, head_size;
};

static void stop(struct input *input, const char *what, const char *why) {
    snprintf(input->problem, sizeof input->problem, "%s%s", what, why);
    input->ended = true;
}

static size_t read_some(struct input *input, void *buffer, size_t size_bytes) {
    ssize_t got = input->drained ? 0 : read(input->fd, buffer, size_bytes);
    if (got < 0)
        stop(input, "", strerror(errno));
    input->drained = got <= 0;
    input->packed_bytes += got > 0 ? (size_t)got : 0;
    progress_tell("reading", input->path, input->packed_bytes, input->file_bytes);
    return got > 0 ? (size_t)got : 0;
}

// How many packed bytes wait; fewer than `wanted` only at the end of the file.
static size_t waiting(struct input *input, size_t wanted) {
    size_t left = input->packed_size - input->packed_at;
    if (left >= wanted)
        return left;
    memmove(input->packed, input->packed + input->packed_at, left);
    while (left < wanted && !input->drained)
        left += read_some(input, input->packed + left, PACKED_BYTES - left);
    input->packed_at = 0;
    return input->packed_size = left;
}

static bool comes_next(struct input *input, const char *magic) {
    return waiting(input, MAGIC_BYTES) >= strlen(magic) &&
           memcmp(input->packed + input->packed_at, magic, strlen(magic)) == 0;
}

static size_t unpack_plain(struct input *input, char *buffer, size_t size_bytes) {
    size_t got = lesser(size_bytes, input->packed_size - input->packed_at);
    memcpy(buffer, input->packed + input->packed_at, got);
    input->packed_at += got;
    got = got ? got : read_some(input, buffer, size_bytes);
    input->ended |= !got;
    return got;
}

static void follow_member(struct input *input, const char *buffer) {
    const z_stream *gzip = &input->gzip;
    size_t taken = (size_t)(gzip->next_in - input->packed) - input->packed_at;
    for (size_t back = lesser(taken, sizeof input->last_bytes); back; back--)
        input->last_bytes = input->last_bytes >> 8 | (uint64_t) * (gzip->next_in - back) << 56;
    const Bytef *start = (const Bytef *)buffer;
    input->crc = crc_extend(input->crc, start, (size_t)(gzip->next_out - start));
    input->packed_at += taken;
}

static void end_member(struct input *input) {
    if (input->last_bytes != ((uint64_t)input->gzip.total_out << 32 | input->crc))
        stop(input, "its gzip data is damaged: ", "incorrect data check");
    input->crc = 0;
    inflateReset(&input->gzip);
}

// As in gzip itself, what follows a member and is not another is passed over.
static size_t unpack_gzip(struct input *input, char *buffer, size_t size_bytes) {
    z_stream *gzip = &input->gzip;
    if (!input->inside && !comes_next(input, "\x1f")) {
        input->ended = true;
        return 0;
    }
    gzip->avail_in = (uInt)waiting(input, 1);
    gzip->next_in = input->packed + input->packed_at;
    gzip->next_out = (Bytef *)buffer;
    gzip->avail_out = (uInt)lesser(size_bytes, INT32_MAX);
    int status = inflate(gzip, Z_NO_FLUSH);
    follow_member(input, buffer);
    input->inside = status != Z_STREAM_END;
    if (status == Z_STREAM_END)
        end_member(input);
    else if (status == Z_BUF_ERROR)
        input->ended = true;
    else if (status != Z_OK)
        stop(input, "its gzip data is damaged: ", gzip->msg ? gzip->msg : zError(status));
    return (size_t)((char *)gzip->next_out - buffer);
}

static size_t unpack_zstd(struct input *input, char *buffer, size_t size_bytes) {
    size_t left = waiting(input, 1);
    ZSTD_inBuffer in = {input->packed + input->packed_at, left, 0};
    ZSTD_outBuffer out = {.size = size_bytes};
    out.dst = buffer;
    size_t status = left || input->inside ? ZSTD_decompressStream(input->zstd, &out, &in) : 0;
    input->packed_at += in.pos;
    input->inside = status != 0;
    if (ZSTD_isError(status))
        stop(input, "its zstd data is damaged: ", ZSTD_getErrorName(status));
    input->ended |= !left && !out.pos;
    return out.pos;
}

static void check_growth(struct input *input) {
    uint64_t size_bytes = input->unpacked_bytes;
    if (size_bytes > RATIO_FROM_BYTES && size_bytes / RATIO_LIMIT > input->packed_bytes)
        snprintf(input->problem, sizeof input->problem,
                 "it unpacks to over %d times its size, which is the limit; if it is a trace, "
                 "unpack it first",
                 RATIO_LIMIT);
    else if (size_bytes >> 30 >= UNPACKED_LIMIT_GIB)
        snprintf(input->problem, sizeof input->problem, "it holds over %d GiB, which is the limit",
                 UNPACKED_LIMIT_GIB);
    input->ended |= input->problem[0] != '\0';
}

static size_t unpack(struct input *input, char *buffer, size_t size_bytes) {
    static size_t (*const ways[])(struct input *, char *, size_t) = {
        [PLAIN] = unpack_plain, [GZIP] = unpack_gzip, [ZSTD] = unpack_zstd};
    size_t got = 0;
    while (got < size_bytes && !input->ended)
        got += ways[input->packing](input, buffer + got, size_bytes - got);
    input->unpacked_bytes += got;
    check_growth(input);
    return got;
}

// pzstd starts its files with a frame that is to be skipped.
static void choose_packing(struct input *input) {
    if (comes_next(input, "\x1f\x8b")) {
        input->packing = GZIP;
        if (inflateInit2(&input->gzip, MAX_WBITS + 16) != Z_OK)
            fail_without_memory();
        inflateValidate(&input->gzip, false);
    } else if (comes_next(input, "\x28\xb5\x2f\xfd") || comes_next(input, "\x50\x2a\x4d\x18")) {
        input->packing = ZSTD;
        input->zstd = ZSTD_createDCtx();
        if (!input->zstd)
            fail_without_memory();
        ZSTD_DCtx_setParameter(input->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG);
    }
}

// A named pipe with no writer must not block, and then reads as empty.
struct input *input_open(const char *path) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    fcntl(fd, F_SETFL, 0);
    struct input *input = heap_zeroed(1, sizeof *input);
    struct stat status;
    input->path = path;
    input->fd = fd;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        input->file_bytes = (uint64_t)status.st_size;
    choose_packing(input);
    input->head_size = unpack(input, input->head, sizeof input->head);
    return input;
}

void input_close(struct input *input) {
    if (input->packing == GZIP)
        inflateEnd(&input->gzip);
    ZSTD_freeDCtx(input->zstd);
    scratch_close(&input->whole);
    close(input->fd);
    free(input);
}

struct text input_head(const struct input *input) {
    return (struct text){input->head, (uint32_t)input->head_size};
}

size_t input_read(struct input *input, char *buffer, size_t size_bytes) {
    size_t got = lesser(size_bytes, input->head_size - input->head_at);
    memcpy(buffer, input->head + input->head_at, got);
    input->head_at += got;
    return got + unpack(input, buffer + got, size_bytes - got);
}

int input_whole(struct input *input) {
    if (input->packing == PLAIN && input->file_bytes)
        return input->fd;
    char buffer[PACKED_BYTES];
    for (size_t got; (got = input_read(input, buffer, sizeof buffer));)
        scratch_append(&input->whole, buffer, got);
    return input->whole.size_bytes ? input->whole.fd : input->fd;
}

bool input_is_cut(const struct input *input) {
    return input->ended && input->inside;
}

const char *input_problem(const struct input *input) {
    return input->problem[0] ? input->problem : NULL;
}
