// Files that were cut or spoiled after they were written.
#include "tests/unit/sample.h"
#include "tests/unit/unit.h"
#include "trace/format/layout.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { CHUNKS = CHUNK_CLASS_LIMIT - 1, ALL_CHUNKS = (1 << CHUNKS) - 1, ROWS = 4 };

struct file {
    int fd;
    uint64_t starts[CHUNKS + 1]; // the last is the file's size
    struct chunk *chunk;
};

struct reading {
    unsigned found; // one bit a chunk that came back, each checked value by value
    unsigned damaged;
    enum read_status last;
};

static struct file file_new(void) {
    struct file file = {
        .fd = sample_file(), .starts = {SEGMENT_HEADER_BYTES}, .chunk = chunk_new()};
    for (uint32_t i = 0; i < CHUNKS; i++) {
        sample_append_chunk(file.fd, i + 1, i, ROWS);
        file.starts[i + 1] = sample_file_size(file.fd);
    }
    return file;
}

static void file_free(struct file *file) {
    chunk_free(file->chunk);
    close(file->fd);
}

static struct reading read_all(const struct file *file, uint64_t size_bytes) {
    struct reading reading = {0};
    for (uint64_t offset = SEGMENT_HEADER_BYTES;;) {
        struct chunk_header header;
        reading.last = segment_next_chunk(file->fd, size_bytes, &offset, &header);
        if (reading.last == READ_OK)
            reading.last = chunk_load(file->chunk, file->fd, &header);
        if (reading.last == READ_OK) {
            sample_assert_chunk(file->chunk, &header, ROWS);
            reading.found |= 1u << header.sequence;
        } else if (reading.last == READ_DAMAGED) {
            reading.damaged++;
        } else {
            return reading;
        }
    }
}

static void flip(int fd, uint64_t offset, uint8_t bits) {
    uint8_t byte = 0;
    assert_int_equal(pread(fd, &byte, 1, (off_t)offset), 1);
    byte ^= bits;
    assert_int_equal(pwrite(fd, &byte, 1, (off_t)offset), 1);
}

static unsigned chunks_before(const struct file *file, uint64_t offset) {
    unsigned count = 0;
    while (count < CHUNKS && file->starts[count + 1] <= offset)
        count++;
    return count;
}

static void assert_cut_at(const struct file *file, uint64_t size_bytes) {
    struct segment_header header;
    bool has_header = size_bytes >= SEGMENT_HEADER_BYTES;
    assert_int_equal(segment_read_header(file->fd, size_bytes, &header),
                     has_header ? READ_OK : READ_CUT);
    if (!has_header)
        return;
    unsigned whole = chunks_before(file, size_bytes);
    struct reading reading = read_all(file, size_bytes);
    assert_int_equal(reading.found, (1u << whole) - 1);
    assert_int_equal(reading.damaged, 0);
    assert_int_equal(reading.last, size_bytes == file->starts[whole] ? READ_END : READ_CUT);
}

static void a_file_cut_at_any_byte_reads_up_to_the_cut(void **state) {
    (void)state;
    struct file file = file_new();
    for (uint64_t size_bytes = file.starts[CHUNKS] + 1; size_bytes--;) {
        assert_cut_at(&file, size_bytes); // as when the file has grown since its size was taken
        assert_int_equal(ftruncate(file.fd, (off_t)size_bytes), 0);
        assert_cut_at(&file, size_bytes);
    }
    file_free(&file);
}

static void a_file_that_shrinks_while_it_is_read_is_cut(void **state) {
    (void)state;
    struct file file = file_new();
    assert_int_equal(ftruncate(file.fd, (off_t)file.starts[3] - 1), 0);
    struct reading reading = read_all(&file, file.starts[CHUNKS]);
    assert_int_equal(reading.found, 3);
    assert_int_equal(reading.last, READ_CUT);
    file_free(&file);
}

static void any_damaged_byte_costs_only_its_chunk(void **state) {
    (void)state;
    struct file file = file_new();
    for (uint64_t at = SEGMENT_HEADER_BYTES; at < file.starts[CHUNKS]; at++) {
        const uint8_t changes[] = {0xff, (uint8_t)(1 << at % 8)};
        for (size_t i = 0; i < COUNT_OF(changes); i++) {
            flip(file.fd, at, changes[i]);
            struct reading reading = read_all(&file, file.starts[CHUNKS]);
            assert_int_equal(reading.found, ALL_CHUNKS & ~(1u << chunks_before(&file, at)));
            assert_int_equal(reading.damaged, 1);
            assert_int_equal(reading.last, READ_END);
            flip(file.fd, at, changes[i]);
        }
    }
    file_free(&file);
}

static void a_damaged_segment_header_is_still_a_trace(void **state) {
    (void)state;
    struct file file = file_new();
    struct segment_header header;
    for (uint64_t at = 0; at < SEGMENT_HEADER_BYTES; at++) {
        flip(file.fd, at, 0x40);
        assert_int_equal(segment_read_header(file.fd, SEGMENT_HEADER_BYTES, &header), READ_DAMAGED);
        assert_false(header.intact);
        flip(file.fd, at, 0x40);
    }
    const char zeros[SEGMENT_HEADER_BYTES] = {0};
    assert_int_equal(pwrite(file.fd, zeros, sizeof zeros, 0), sizeof zeros);
    assert_int_equal(segment_read_header(file.fd, file.starts[CHUNKS], &header), READ_DAMAGED);
    assert_int_equal(read_all(&file, file.starts[CHUNKS]).found, ALL_CHUNKS);
    file_free(&file);
}

// The search reads 8 KiB at a time: these lengths put the next header across each of its seams.
static void the_next_chunk_is_found_after_rubbish_of_any_length(void **state) {
    (void)state;
    static uint8_t rubbish[16500];
    for (size_t i = 0; i < sizeof rubbish; i++)
        rubbish[i] = (uint8_t)CHUNK_MAGIC[i % CHUNK_MAGIC_BYTES];
    struct file file = file_new();
    static const size_t firsts[] = {1, 8050, 16200};
    for (size_t i = 0; i < 200 * COUNT_OF(firsts); i++) {
        assert_int_equal(ftruncate(file.fd, SEGMENT_HEADER_BYTES), 0);
        sample_append(file.fd, rubbish, firsts[i / 200] + i % 200);
        sample_append_chunk(file.fd, CHUNK_END, 0, ROWS);
        struct reading reading = read_all(&file, sample_file_size(file.fd));
        assert_int_equal(reading.found, 1);
        assert_int_equal(reading.damaged, 1);
    }
    file_free(&file);
}

static void a_tail_of_zeros_is_damage(void **state) {
    (void)state;
    struct file file = file_new();
    for (uint64_t extra = 1; extra < 100000; extra *= 3) {
        assert_int_equal(ftruncate(file.fd, (off_t)(file.starts[CHUNKS] + extra)), 0);
        struct reading reading = read_all(&file, file.starts[CHUNKS] + extra);
        assert_int_equal(reading.found, ALL_CHUNKS);
        assert_int_equal(reading.damaged, 1);
        assert_int_equal(reading.last, READ_END);
    }
    file_free(&file);
}

static void other_files_later_versions_and_errors_are_told_apart(void **state) {
    (void)state;
    int fd = sample_file();
    struct segment_header header;
    uint8_t bytes[200];
    segment_header_encode(bytes, (const uint8_t *)"0123456789abcdef", 0);
    bytes[SEGMENT_AT_VERSION] = FORMAT_VERSION + 1;
    fixed_put(bytes + SEGMENT_AT_CHECKSUM, layout_checksum(bytes, SEGMENT_AT_CHECKSUM), 8);
    assert_int_equal(pwrite(fd, bytes, SEGMENT_HEADER_BYTES, 0), SEGMENT_HEADER_BYTES);
    assert_int_equal(segment_read_header(fd, SEGMENT_HEADER_BYTES, &header), READ_TOO_NEW);
    assert_int_equal(header.version, FORMAT_VERSION + 1);
    memset(bytes, '{', sizeof bytes);
    assert_int_equal(pwrite(fd, bytes, sizeof bytes, 0), sizeof bytes);
    for (size_t size_bytes = 1; size_bytes <= sizeof bytes; size_bytes++)
        assert_int_equal(segment_read_header(fd, size_bytes, &header), READ_NOT_A_TRACE);
    close(fd);
    assert_int_equal(segment_read_header(fd, sizeof bytes, &header), READ_SYSTEM);
    assert_int_equal(errno, EBADF);
}

UNIT_MAIN(cmocka_unit_test(a_file_cut_at_any_byte_reads_up_to_the_cut),
          cmocka_unit_test(a_file_that_shrinks_while_it_is_read_is_cut),
          cmocka_unit_test(any_damaged_byte_costs_only_its_chunk),
          cmocka_unit_test(a_damaged_segment_header_is_still_a_trace),
          cmocka_unit_test(the_next_chunk_is_found_after_rubbish_of_any_length),
          cmocka_unit_test(a_tail_of_zeros_is_damage),
          cmocka_unit_test(other_files_later_versions_and_errors_are_told_apart))
