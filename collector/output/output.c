#include "collector/output/output.h"

#include "collector/base/clock.h"
#include "collector/calls/threads.h"
#include "collector/hang/dump_output.h"
#include "collector/memory/listing_output.h"
#include "collector/memory/listings.h"
#include "collector/output/catalog.h"
#include "collector/output/disk.h"
#include "collector/output/history.h"
#include "collector/output/meta.h"
#include "collector/outside/after.h"

// Eight segments, so that dropping the oldest keeps most of the trace.
enum { SEGMENTS_WANTED = 8, FULL_CHUNK_BYTES = 1 << 20 };
// Each chunk pays anew for what recurs in its steps, and a step has many of the host's records.
enum { FULL_HOST_CHUNK_BYTES = 3 << 20 };

static struct chunk_builder *builders[CHUNK_CLASS_LIMIT];
static struct chunk_builder *overdue; // GPU work that started before `sent_all_ns`
static uint64_t sent_all_ns;
static struct chunk_encoder *encoder;
static uint32_t sequence, segment;
static uint64_t segment_bytes, segment_limit_bytes;
static uint64_t records_added; // of the classes that the end record counts

static bool is_counted(enum chunk_class chunk_class) {
    return chunk_class == CHUNK_STEPS || chunk_class == CHUNK_HOST || chunk_class == CHUNK_GPU;
}

static void send_builder(const struct chunk_builder *builder, enum chunk_class chunk_class) {
    if (!chunk_builder_count(builder))
        return;
    uint64_t counted = is_counted(chunk_class) ? chunk_builder_count(builder) : 0;
    size_t size_bytes;
    const uint8_t *bytes = chunk_encode(encoder, builder, sequence++, &size_bytes);
    if (!bytes) {
        state_lose(LOSS_DISK, counted);
        return;
    }
    disk_write(bytes, size_bytes, counted);
    segment_bytes += size_bytes;
}

static void send_and_clear(enum chunk_class chunk_class) {
    send_builder(builders[chunk_class], chunk_class);
    chunk_builder_clear(builders[chunk_class]);
}

static void send_overdue(void) {
    send_builder(overdue, CHUNK_GPU);
    chunk_builder_clear(overdue);
}

static void send_catalog_ahead(void) {
    catalog_update(builders[CHUNK_CATALOG]);
    send_builder(builders[CHUNK_CATALOG], CHUNK_CATALOG);
}

// The catalog goes before the records that need it, in case the file is cut, and again after
// them, in case it is damaged.
static void send_all(void) {
    sent_all_ns = clock_now_ns();
    send_catalog_ahead();
    chunk_builder_round_times(builders[CHUNK_HOST], builders[CHUNK_STEPS]);
    for (enum chunk_class other = CHUNK_STEPS; other <= CHUNK_LEDGER; other++) {
        if (other == CHUNK_GPU)
            send_overdue();
        send_and_clear(other);
    }
    send_and_clear(CHUNK_DUMPS);
    send_and_clear(CHUNK_CATALOG);
}

// A listing stays in one segment, so that it is dropped whole.
static void add_to_listing(unsigned kind, const void *record) {
    struct chunk_builder *builder = builders[schema_kind(kind)->chunk_class];
    catalog_observe(builders[CHUNK_CATALOG], kind, record);
    chunk_builder_add(builder, kind, record);
    if (chunk_builder_full(builder) || chunk_builder_full(builders[CHUNK_CATALOG]))
        send_all();
}

static void list_entry(struct ledger_slot *slot, const struct ledger_entry *entry, void *time_ns) {
    (void)slot;
    if (entry->space == LEDGER_MAPPING)
        return;
    struct record_live live = {*(uint64_t *)time_ns, entry->key, entry->bytes, entry->device,
                               entry->memory};
    chunk_builder_add(builders[CHUNK_LEDGER], RECORD_LIVE, &live);
    if (chunk_builder_full(builders[CHUNK_LEDGER]))
        send_and_clear(CHUNK_LEDGER);
}

static void list_ledger(void) {
    ledger_each(&ledgers.cuda, list_entry, &(uint64_t){clock_now_ns()});
}

// What a segment repeats does not count towards its size, or a large ledger would end each at once.
static void begin_segment(void) {
    disk_begin_segment();
    catalog_begin_segment(builders[CHUNK_CATALOG], segment++);
    send_all();
    history_list(builders[CHUNK_HISTORY]);
    send_and_clear(CHUNK_HISTORY);
    list_ledger();
    listing_output_repeat(add_to_listing);
    dump_output_repeat(add_to_listing);
    send_all();
    segment_bytes = 0;
    if (segment > 1)
        listings_note_segment();
}

static struct chunk_builder *new_builder(enum chunk_class chunk_class) {
    size_t most_bytes = chunk_class == CHUNK_HOST ? FULL_HOST_CHUNK_BYTES : FULL_CHUNK_BYTES;
    return chunk_builder_new(
        chunk_class, segment_limit_bytes < most_bytes / 2 ? 2 * segment_limit_bytes : most_bytes);
}

bool output_start(void) {
    segment_limit_bytes = state.settings.max_size_bytes / SEGMENTS_WANTED;
    overdue = new_builder(CHUNK_GPU);
    if (!overdue)
        return false;
    for (enum chunk_class each = CHUNK_CATALOG; each < CHUNK_CLASS_LIMIT; each++) {
        builders[each] = new_builder(each);
        if (!builders[each])
            return false;
    }
    history_start(state.settings.max_size_bytes);
    encoder = chunk_encoder_new();
    if (encoder)
        begin_segment();
    return encoder != NULL;
}

void output_commit(void) {
    send_all();
    if (segment_bytes >= segment_limit_bytes)
        begin_segment();
}

// A listing or the catalog may tell of a failure, which the process may not outlive.
void output_commit_urgent(void) {
    if (chunk_builder_count(builders[CHUNK_LEDGER]) ||
        chunk_builder_count(builders[CHUNK_CATALOG])) {
        output_commit();
    } else if (chunk_builder_count(overdue)) {
        send_catalog_ahead();
        send_overdue();
        send_and_clear(CHUNK_CATALOG);
    }
}

static bool is_overdue(unsigned kind, const void *record) {
    if (kind == RECORD_KERNEL)
        return ((const struct record_kernel *)record)->start_ns < sent_all_ns;
    return kind == RECORD_TRANSFER &&
           ((const struct record_transfer *)record)->start_ns < sent_all_ns;
}

void output_add(unsigned kind, const void *record) {
    enum chunk_class chunk_class = schema_kind(kind)->chunk_class;
    struct chunk_builder *builder = is_overdue(kind, record) ? overdue : builders[chunk_class];
    catalog_observe(builders[CHUNK_CATALOG], kind, record);
    if (kind == RECORD_STEP)
        history_add_step(record);
    records_added += is_counted(chunk_class);
    if (!chunk_builder_add(builder, kind, record))
        state_lose(LOSS_DISK, is_counted(chunk_class));
    if (chunk_builder_full(builder) || chunk_builder_full(builders[CHUNK_CATALOG]))
        output_commit();
}

void output_rank_changed(void) {
    meta_add_rank(builders[CHUNK_CATALOG], true);
    output_commit();
    disk_rename();
}

void output_add_listings(void) {
    uint64_t ticket = listing_output_write(add_to_listing);
    if (!ticket)
        return;
    output_commit();
    disk_wait_until_idle();
    request_finish(&failures_saving, ticket);
}

// Other hosts see a file's last bytes only once it has been closed.
void output_add_dumps(void) {
    uint64_t ticket = request_take(&dump_output_saving);
    if (dump_output_write(add_to_listing)) {
        output_commit();
        disk_close();
    }
    if (!ticket)
        return;
    disk_wait_until_idle();
    request_finish(&dump_output_saving, ticket);
}

void output_end(enum end_reason reason) {
    output_commit();
    list_ledger();
    send_all();
    // Only now is it known what the disk has lost, which the catalog must then tell.
    disk_wait_until_idle();
    send_all();
    uint64_t lost_before_us = catalog_lost_records() - atomic_load(&state.lost[LOSS_DISK]);
    struct record_end end = {.time_ns = clock_now_ns(),
                             .produced = records_added + lost_before_us,
                             .written = disk_records_written(),
                             .launches = threads_totals().launches,
                             .reason = (uint8_t)reason};
    chunk_builder_add(builders[CHUNK_END], RECORD_END, &end);
    send_and_clear(CHUNK_END);
    disk_close();
    if (reason != END_EXEC)
        disk_announce_exit();
    disk_wait_until_idle();
    if (reason == END_EXEC)
        after_exec();
}

void output_resume(void) {
    struct record_clock tie = {clock_now_ns(), clock_read_ns(CLOCK_REALTIME)};
    output_add(RECORD_CLOCK, &tie);
}
