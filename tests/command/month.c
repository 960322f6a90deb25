// Puts a month of a server's steps, at 200 a second, through the collector's history, and writes
// what would be left of the trace: a last segment with the listing and the last steps.
//
//   month MAX_SIZE_BYTES PATH
//
// Every 16th step is a prefill of 10 to 40 ms. The others take 3 to 4 ms at first, and a fifth more
// by the end. It prints, as JSON, what it counted by itself and the largest listing that it saw.
#include "collector/output/history.h"
#include "trace/common/step_event.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define STEPS (UINT64_C(200) * 3600 * 24 * 30)
#define MS UINT64_C(1000000)

enum { LAST_STEPS = 500, LISTING_PERIOD = 1 << 20, TRACED_PERIOD = 1 << 16, TRACED_STEPS = 5 };

enum { UNSIZED_STEP = 1001 };

static const struct {
    uint64_t step, duration_ns;
} planted[] = {
    {1001, 900 * MS}, {77777777, 5000 * MS}, {300000000, 7000 * MS}, {STEPS - 9, 800 * MS}};

static struct chunk_encoder *encoder;
static struct chunk_builder *listing;
static size_t largest_listing_bytes;
static struct { uint64_t count, total_ns; } truth[STAGE_LIMIT][2];

// Each is made over the last: clearing half a billion records would take most of the time.
static const struct record_step *make_step(uint64_t number) {
    static uint64_t now_ns = 1000 * MS, dice = 1;
    static size_t next_planted;
    dice = dice * 6364136223846793005U + 1442695040888963407U;
    uint64_t chance = dice >> 32;
    bool prefill = number % 16 == 0, traced = number % TRACED_PERIOD < TRACED_STEPS;
    uint64_t duration_ns = prefill ? 10 * MS + (chance * 30 * MS >> 32)
                                   : 3 * MS + (chance * MS >> 32) + number * 700000 / STEPS;
    if (next_planted < sizeof planted / sizeof *planted && planted[next_planted].step == number)
        duration_ns = planted[next_planted++].duration_ns;
    static struct record_step step = {.sync_ns = MS, .source = SOURCE_GRAPH};
    step.start_ns = now_ns;
    step.duration_ns = duration_ns;
    step.number = step.peak_bytes = number;
    step.launches = prefill ? 400 : 1;
    step.peak_allocated_bytes = number == UNSIZED_STEP ? 0 : number / 2;
    step.peak_reserved_bytes = number == UNSIZED_STEP ? 0 : number + 1;
    step.flags = traced ? STEP_TRACED : 0;
    step.stage = prefill ? STAGE_PREFILL : STAGE_DECODE;
    now_ns += duration_ns;
    truth[step.stage][traced].count++;
    truth[step.stage][traced].total_ns += duration_ns;
    return &step;
}

static size_t write_chunk(struct chunk_builder *builder, FILE *file) {
    static uint32_t sequence;
    size_t size_bytes;
    const uint8_t *bytes = chunk_encode(encoder, builder, sequence++, &size_bytes);
    if (!bytes || (file && fwrite(bytes, 1, size_bytes, file) != size_bytes))
        errx(1, "cannot write a chunk");
    chunk_builder_clear(builder);
    return size_bytes;
}

static void list(FILE *file) {
    history_list(listing);
    size_t size_bytes = write_chunk(listing, file);
    if (size_bytes > largest_listing_bytes)
        largest_listing_bytes = size_bytes;
}

static void write_last_segment(const char *path) {
    uint8_t header[SEGMENT_HEADER_BYTES];
    segment_header_encode(header, (const uint8_t[PROCESS_ID_BYTES]){1}, STEPS / LISTING_PERIOD);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(header, 1, sizeof header, file) != sizeof header)
        err(1, "%s", path);
    list(file);
    struct chunk_builder *steps = chunk_builder_new(CHUNK_STEPS, 1 << 20);
    for (uint64_t number = STEPS - LAST_STEPS; number < STEPS; number++)
        chunk_builder_add(steps, RECORD_STEP, make_step(number));
    write_chunk(steps, file);
    if (fclose(file) != 0)
        err(1, "%s", path);
}

static void print_truth(const char *name, enum stage stage) {
    printf("\"%s\": {\"untraced\": [%" PRIu64 ", %" PRIu64 "], \"traced\": [%" PRIu64 ", %" PRIu64
           "]}, ",
           name, truth[stage][0].count, truth[stage][0].total_ns, truth[stage][1].count,
           truth[stage][1].total_ns);
}

int main(int count, char **arguments) {
    if (count != 3)
        errx(2, "usage: month MAX_SIZE_BYTES PATH");
    encoder = chunk_encoder_new();
    listing = chunk_builder_new(CHUNK_HISTORY, 1 << 20);
    history_start(strtoull(arguments[1], NULL, 10));
    for (uint64_t number = 0; number < STEPS - LAST_STEPS; number++) {
        history_add_step(make_step(number));
        bool is_power_of_two = (number & (number - 1)) == 0;
        if (is_power_of_two || number % LISTING_PERIOD == 0)
            list(NULL);
    }
    write_last_segment(arguments[2]);
    putchar('{');
    print_truth("prefill", STAGE_PREFILL);
    print_truth("decode", STAGE_DECODE);
    printf("\"largest_listing_bytes\": %zu}\n", largest_listing_bytes);
    return 0;
}
