// Writes records as the shim does: in chunks of its size, all classes going out when one is full.
#include "tests/bench/invent.h"
#include "trace/format/writer.h"

#include <err.h>

enum { FULL_CHUNK_BYTES = 1 << 20 };

static FILE *file;
static struct chunk_encoder *encoder;
static struct chunk_builder *builders[CHUNK_CLASS_LIMIT];
static uint64_t events, launches;
static uint16_t processes;

static void begin(FILE *out) {
    uint8_t header[SEGMENT_HEADER_BYTES];
    processes++;
    segment_header_encode(header, (const uint8_t[PROCESS_ID_BYTES]){processes, processes >> 8}, 0);
    file = out;
    events = launches = 0;
    fwrite(header, 1, sizeof header, file);
    if (encoder)
        return;
    encoder = chunk_encoder_new();
    for (enum chunk_class each = CHUNK_CATALOG; each < CHUNK_CLASS_LIMIT; each++)
        if (!encoder || !(builders[each] = chunk_builder_new(each, FULL_CHUNK_BYTES)))
            errx(1, "out of memory");
}

static void write_chunks(void) {
    static uint32_t sequence;
    for (enum chunk_class each = CHUNK_CATALOG; each < CHUNK_CLASS_LIMIT; each++) {
        if (!chunk_builder_count(builders[each]))
            continue;
        size_t size_bytes;
        const uint8_t *bytes = chunk_encode(encoder, builders[each], sequence++, &size_bytes);
        if (!bytes)
            errx(1, "cannot encode a chunk");
        fwrite(bytes, 1, size_bytes, file);
        chunk_builder_clear(builders[each]);
    }
}

static void add(enum record_kind kind, const void *record) {
    enum chunk_class chunk_class = schema_kind(kind)->chunk_class;
    events += chunk_class == CHUNK_STEPS || chunk_class == CHUNK_HOST || chunk_class == CHUNK_GPU;
    launches += kind == RECORD_KERNEL;
    if (!chunk_builder_add(builders[chunk_class], kind, record))
        errx(1, "out of memory");
    if (chunk_builder_full(builders[chunk_class]))
        write_chunks();
}

static uint64_t end(uint64_t time_ns) {
    write_chunks();
    add(RECORD_END,
        &(struct record_end){
            .time_ns = time_ns, .produced = events, .written = events, .launches = launches});
    write_chunks();
    return events;
}

const struct form native_form = {begin, add, end};
