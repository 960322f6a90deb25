#include "trace/model/native.h"

#include "trace/model/native_index.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct opening {
    struct native *native;
    struct chunk *chunk;
    enum native_depth depth;
    pair_list sequences; // of every chunk met
    struct chunk_header last_catalog;
};

static bool counts_as_records(const struct chunk_header *header) {
    return header->chunk_class == CHUNK_STEPS || header->chunk_class == CHUNK_HOST ||
           header->chunk_class == CHUNK_GPU;
}

struct chunk *native_chunk_new(void) {
    struct chunk *chunk = chunk_new();
    if (!chunk)
        fail_without_memory();
    return chunk;
}

bool native_load(struct native *native, struct indexed_chunk *indexed, struct chunk *chunk) {
    if (indexed->state == CHUNK_UNSOUND)
        return false;
    struct health *health = &native->trace->health;
    enum read_status status = chunk_load(chunk, native->fds.items[indexed->file], &indexed->header);
    if (status == READ_SYSTEM)
        fail("cannot read %s: %s", native->trace->files.items[indexed->file], strerror(errno));
    if (status != READ_OK) {
        health->damaged_chunks++;
        if (counts_as_records(&indexed->header))
            health->records -= indexed->header.record_count;
    } else if (indexed->state == CHUNK_UNREAD) {
        health->unknown_records += chunk_unknown_rows(chunk);
        for (unsigned kind = 1; kind < RECORD_KIND_LIMIT; kind++)
            indexed->kinds |= (uint64_t)(chunk_rows(chunk, kind) > 0) << kind;
    }
    indexed->state = status == READ_OK ? CHUNK_SOUND : CHUNK_UNSOUND;
    return status == READ_OK;
}

static void read_catalog(struct catalog *catalog, const struct chunk *chunk) {
    for (unsigned kind = 1; kind < RECORD_KIND_LIMIT; kind++) {
        for (size_t row = 0, rows = chunk_rows(chunk, kind); row < rows; row++) {
            union record record;
            chunk_record(chunk, kind, row, &record);
            catalog_add(catalog, kind, &record);
        }
    }
}

static void widen_reach(struct trace *trace, const struct chunk_header *header) {
    if (header->chunk_class == CHUNK_GPU || !header->last_ns)
        return;
    uint64_t first_ns = trace->first_ns.known ? trace->first_ns.value : FOREVER;
    if (header->chunk_class != CHUNK_CATALOG)
        trace->first_ns = known(lesser(first_ns, header->first_ns));
    trace->last_ns = maybe_greater(trace->last_ns, known(header->last_ns));
}

static bool repeats_catalog(struct opening *opening, const struct indexed_chunk *indexed) {
    const struct chunk_header *header = &indexed->header, *last = &opening->last_catalog;
    return header->chunk_class == CHUNK_CATALOG && last->stored_bytes &&
           header->checksum == last->checksum && header->raw_bytes == last->raw_bytes &&
           header->record_count == last->record_count &&
           chunk_check(opening->chunk, opening->native->fds.items[indexed->file], header) ==
               READ_OK;
}

// An end record that more chunks follow was written for an exec that then failed.
static void meet_chunk(struct opening *opening, struct indexed_chunk *indexed) {
    struct native *native = opening->native;
    struct trace *trace = native->trace;
    unsigned chunk_class = indexed->header.chunk_class;
    *LIST_ADD(opening->sequences) = (struct pair){.key = indexed->header.sequence};
    trace->health.chunks++;
    trace->health.ended = false;
    widen_reach(trace, &indexed->header);
    if (chunk_class != CHUNK_CATALOG && chunk_class != CHUNK_END) {
        *LIST_ADD(native->chunks) = *indexed;
    } else if (!repeats_catalog(opening, indexed) && native_load(native, indexed, opening->chunk)) {
        // Records of a later version are counted in each copy.
        if (chunk_class == CHUNK_CATALOG && !chunk_unknown_rows(opening->chunk))
            opening->last_catalog = indexed->header;
        read_catalog(&trace->catalog, opening->chunk);
        size_t ends = chunk_rows(opening->chunk, RECORD_END);
        trace->health.ended = ends > 0;
        if (ends)
            chunk_record(opening->chunk, RECORD_END, ends - 1, &trace->health.end);
    }
}

static bool seen_enough(const struct opening *opening) {
    const struct catalog *catalog = &opening->native->trace->catalog;
    return opening->depth == NATIVE_GLANCE && catalog->clock.wall_ns &&
           catalog_meta(catalog, "run").data;
}

static void list_chunks(struct opening *opening, uint32_t file, uint64_t offset,
                        uint64_t size_bytes) {
    struct trace *trace = opening->native->trace;
    int fd = opening->native->fds.items[file];
    enum read_status status = size_bytes < offset ? READ_CUT : READ_OK;
    while ((status == READ_OK || status == READ_DAMAGED) && !seen_enough(opening)) {
        struct indexed_chunk indexed = {.file = file};
        status = segment_next_chunk(fd, size_bytes, &offset, &indexed.header);
        if (status == READ_OK)
            meet_chunk(opening, &indexed);
        trace->health.damaged_chunks += status == READ_DAMAGED;
    }
    if (status == READ_SYSTEM)
        fail("cannot read %s: %s", trace->files.items[file], strerror(errno));
    trace->health.torn_segments += status == READ_CUT;
}

static void read_segment(struct opening *opening, const struct segment *segment, int fd) {
    struct trace *trace = opening->native->trace;
    struct stat status;
    if (fstat(fd, &status) != 0)
        fail("cannot read %s: %s", segment->path, strerror(errno));
    *LIST_ADD(opening->native->fds) = fd;
    *LIST_ADD(trace->files) = heap_printf("%s", segment->path);
    trace->health.bytes += (uint64_t)status.st_size;
    if (!segment->header.intact && segment->size_bytes >= SEGMENT_HEADER_BYTES)
        trace->health.damaged_chunks++;
    list_chunks(opening, (uint32_t)trace->files.count - 1, SEGMENT_HEADER_BYTES,
                (uint64_t)status.st_size);
}

// -1 if the file has gone since it was listed.
static int open_segment(const struct segment *segment) {
    int fd = open(segment->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno != ENOENT)
        fail("cannot read %s: %s", segment->path, strerror(errno));
    return fd;
}

// A running job drops its oldest segments. All are opened before any is read, the newest first, so
// that this leaves no hole. False if none was left.
static bool open_segments(struct opening *opening, const struct segment *segments, size_t count) {
    struct trace *trace = opening->native->trace;
    bool is_whole = opening->depth == NATIVE_WHOLE;
    int *fds = heap_zeroed(count, sizeof *fds);
    for (size_t i = count; is_whole && i-- > 0;)
        fds[i] = open_segment(&segments[i]);
    uint64_t expected = 0;
    for (size_t i = 0; i < count && !seen_enough(opening); i++) {
        int fd = is_whole ? fds[i] : open_segment(&segments[i]);
        if (fd < 0)
            continue;
        read_segment(opening, &segments[i], fd);
        uint64_t skipped = segments[i].header.segment - expected;
        if (trace->files.count == 1)
            trace->health.dropped_segments = skipped;
        else
            trace->health.missing_segments += skipped;
        expected = (uint64_t)segments[i].header.segment + 1;
    }
    free(fds);
    return trace->files.count > 0;
}

// The job has since dropped or renamed what was listed.
static void open_successors(struct opening *opening, const struct segment *gone) {
    segment_list now = {0};
    segments_of_same_process(gone, &now);
    bool opened = now.count && open_segments(opening, now.items, now.count);
    segments_free(&now);
    if (!opened)
        fail("cannot read %s: it was removed meanwhile; try again", gone->path);
}

// Gaps in the numbering show chunks that vanished whole, unless something else explains them.
static void count_missing_chunks(struct opening *opening) {
    struct trace *trace = opening->native->trace;
    struct health *health = &trace->health;
    if (health->damaged_chunks || health->torn_segments || health->dropped_segments ||
        health->missing_segments || trace->catalog.losses[LOSS_DISK])
        return;
    pair_list *sequences = &opening->sequences, scratch = {0};
    pairs_sort(sequences, &scratch);
    free(scratch.items);
    for (size_t i = 1; i < sequences->count; i++)
        health->missing_chunks +=
            floored_difference(sequences->items[i].key, sequences->items[i - 1].key + 1);
}

static int chunk_order(const void *left, const void *right) {
    const struct chunk_header *a = &((const struct indexed_chunk *)left)->header;
    const struct chunk_header *b = &((const struct indexed_chunk *)right)->header;
    if (a->first_ns != b->first_ns)
        return order_of(a->first_ns, b->first_ns);
    return a->sequence != b->sequence ? order_of(a->sequence, b->sequence)
                                      : order_of(a->checksum, b->checksum);
}

static void sort_without_repeats(struct native *native) {
    LIST_SORT(native->chunks, chunk_order);
    struct indexed_chunk *chunks = native->chunks.items;
    size_t kept = 0;
    for (size_t i = 0; i < native->chunks.count; i++) {
        if (kept && chunk_order(&chunks[kept - 1], &chunks[i]) == 0)
            continue;
        if (counts_as_records(&chunks[i].header))
            native->trace->health.records += chunks[i].header.record_count;
        chunks[kept++] = chunks[i];
    }
    native->chunks.count = kept;
}

static void index_links(struct native *native) {
    const struct indexed_chunk *chunks = native->chunks.items;
    for (size_t i = 0; i < native->chunks.count; i++)
        if (chunks[i].header.chunk_class == CHUNK_HOST && chunks[i].header.last_link)
            *LIST_ADD(native->linked) = (struct pair){chunks[i].header.first_link, i};
    pairs_sort_once(&native->linked);
    uint64_t reach = 0;
    for (size_t i = 0; i < native->linked.count; i++) {
        reach = greater(reach, chunks[native->linked.items[i].value].header.last_link);
        *LIST_ADD(native->link_reach) = (struct pair){.key = reach};
    }
}

static void close_native(void *state) {
    struct native *native = state;
    for (size_t i = 0; i < native->fds.count; i++)
        close(native->fds.items[i]);
    free(native->fds.items);
    free(native->chunks.items);
    free(native->linked.items);
    free(native->link_reach.items);
    free(native);
}

static struct opening start_opening(enum native_depth depth) {
    static const struct trace_source source = {
        native_scan_start, native_scan_next, native_scan_stop,    close_native,
        native_scan_parts, native_scan_seek, native_scan_launches};
    struct trace *trace = heap_zeroed(1, sizeof *trace);
    struct native *native = heap_zeroed(1, sizeof *native);
    trace->source = &source;
    trace->state = native;
    native->trace = trace;
    return (struct opening){.native = native, .chunk = native_chunk_new(), .depth = depth};
}

static struct trace *finish_opening(struct opening *opening, struct maybe named_rank) {
    struct native *native = opening->native;
    struct trace *trace = native->trace;
    count_missing_chunks(opening);
    chunk_free(opening->chunk);
    free(opening->sequences.items);

    catalog_finish(&trace->catalog);
    sort_without_repeats(native);
    index_links(native);
    trace->rank = text_number(catalog_meta(&trace->catalog, "rank"));
    if (!trace->rank.known)
        trace->rank = named_rank;
    return trace;
}

struct trace *native_open(const struct segment *segments, size_t count, enum native_depth depth) {
    struct opening opening = start_opening(depth);
    bool is_stale = count > 1 && access(segments[0].path, F_OK) != 0 && errno == ENOENT;
    if (is_stale || !open_segments(&opening, segments, count))
        open_successors(&opening, &segments[0]);
    return finish_opening(&opening, segment_named_rank(&segments[0]));
}

struct trace *native_open_converted(const struct converted *converted) {
    struct opening opening = start_opening(NATIVE_WHOLE);
    struct trace *trace = opening.native->trace;
    int fd = fcntl(converted->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        fail("cannot read %s: %s", converted->path, strerror(errno));
    *LIST_ADD(opening.native->fds) = fd;
    *LIST_ADD(trace->files) = heap_printf("%s", converted->path);
    trace->imported = converted->format;
    trace->health.bytes = converted->size_bytes;
    list_chunks(&opening, 0, converted->from, converted->to);
    return finish_opening(&opening, converted->named_rank);
}
