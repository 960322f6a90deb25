#include "collector/output/catalog.h"

#include <string.h>

#include "collector/base/clock.h"
#include "collector/log.h"
#include "collector/memory/tensor_totals.h"
#include "collector/names.h"
#include "collector/nccl/traffic.h"
#include "collector/output/meta.h"
#include "collector/stacks/definitions.h"
#include "collector/state.h"
#include "collector/windows/window_log.h"

// The wall clock can be stepped or drift, so the tie is renewed. It also shows that we are alive.
#define CLOCK_PERIOD_NS (10 * SECOND)
// A window that closed longer ago than this is taken to have no records still to come.
#define LATE_RECORDS_NS SECOND
enum { THREADS_KEPT = 256, WINDOWS_KEPT = 40 };

static struct {
    uint64_t names[SLOT_WORDS(NAMES_LIMIT)];
    bool devices[DEVICES_LIMIT], cupti;
    uint64_t peak_ns[ACCOUNTS], tensor_peak_ns[ACCOUNTS], lost[LOSS_CAUSE_LIMIT];
    size_t notices;
    uint64_t next_clock_ns;
} told;

// The latest windows, which are likely to be those still open, and the latest gap.
static struct kept_window windows[WINDOWS_KEPT];
static struct record_gap last_gap;
static struct {
    struct record_thread record;
    char name[16];
} threads[THREADS_KEPT];
static size_t thread_count;

void catalog_begin_segment(struct chunk_builder *catalog, uint32_t segment) {
    memset(&told, 0, sizeof told);
    definitions_begin_segment();
    traffic_begin_segment();
    meta_add_header(catalog, segment);
    for (size_t i = 0; i < WINDOWS_KEPT; i++) {
        struct record_window window = window_log_view(&windows[i]);
        if (window.start_ns && (!window.end_ns || window.end_ns + LATE_RECORDS_NS > clock_now_ns()))
            chunk_builder_add(catalog, RECORD_WINDOW, &window);
    }
    if (last_gap.start_ns)
        chunk_builder_add(catalog, RECORD_GAP, &last_gap);
    for (size_t i = 0; i < thread_count && i < THREADS_KEPT; i++)
        chunk_builder_add(catalog, RECORD_THREAD, &threads[i].record);
}

static void define(struct chunk_builder *catalog, uint32_t id) {
    uint64_t bit = UINT64_C(1) << id % 64;
    if (id && !(told.names[id / 64] & bit) &&
        chunk_builder_add(catalog, RECORD_NAME, &(struct record_name){id, names_text(id)}))
        told.names[id / 64] |= bit;
}

static void keep_thread(const struct record_thread *record) {
    size_t slot = thread_count++ % THREADS_KEPT;
    memcpy(threads[slot].name, record->name.data, record->name.size);
    threads[slot].record =
        (struct record_thread){record->thread, {threads[slot].name, record->name.size}};
}

// It replaces its own earlier record, or else the window that closed first.
static void keep_window(const struct record_window *window) {
    struct kept_window *place = NULL;
    for (struct kept_window *kept = windows; kept < windows + WINDOWS_KEPT; kept++) {
        const struct record_window *old = &kept->record;
        if (old->start_ns && old->number == window->number) {
            place = kept;
            break;
        }
        if ((old->end_ns || !old->start_ns) && (!place || old->end_ns < place->record.end_ns))
            place = kept;
    }
    if (place)
        *place = window_log_keep(window);
}

void catalog_observe(struct chunk_builder *catalog, enum record_kind kind, const void *record) {
    const struct schema_kind *schema = schema_kind(kind);
    for (size_t i = 0; i < schema->field_count; i++) {
        const void *field = (const char *)record + schema->fields[i].offset;
        if (schema->fields[i].type == FIELD_NAME)
            define(catalog, *(const uint32_t *)field);
        else if (schema->fields[i].type == FIELD_STACK && *(const uint32_t *)field)
            definitions_add_stack(catalog, *(const uint32_t *)field);
    }
    if (kind == RECORD_WINDOW)
        keep_window(record);
    else if (kind == RECORD_GAP)
        last_gap = *(const struct record_gap *)record;
    else if (kind == RECORD_THREAD)
        keep_thread(record);
}

static void update_devices(struct chunk_builder *catalog) {
    for (int i = 0; i < DEVICES_LIMIT; i++)
        if (!told.devices[i] && devices_description(i))
            told.devices[i] = chunk_builder_add(catalog, RECORD_DEVICE, devices_description(i));
}

static void update_peaks(struct chunk_builder *catalog) {
    for (int i = 0; i < ACCOUNTS; i++) {
        struct record_peak peak = accounts_peak(accounts_device(i));
        if (peak.time_ns == told.peak_ns[i])
            continue;
        if (chunk_builder_add(catalog, RECORD_PEAK, &peak))
            told.peak_ns[i] = peak.time_ns;
    }
}

// Each of the two times only ever grows, so their sum tells whether either has changed.
static void update_tensor_peaks(struct chunk_builder *catalog) {
    for (int i = 0; i < ACCOUNTS; i++) {
        struct record_tensor_peak peak = tensors_peak(accounts_device(i));
        if (peak.time_ns && peak.time_ns + peak.reserved_ns != told.tensor_peak_ns[i] &&
            chunk_builder_add(catalog, RECORD_TENSOR_PEAK, &peak))
            told.tensor_peak_ns[i] = peak.time_ns + peak.reserved_ns;
    }
}

static void update_losses(struct chunk_builder *catalog, uint64_t now_ns) {
    for (int cause = 0; cause < LOSS_CAUSE_LIMIT; cause++) {
        struct record_loss loss = {now_ns, atomic_load(&state.lost[cause]), (uint8_t)cause};
        if (loss.count != told.lost[cause] && chunk_builder_add(catalog, RECORD_LOSS, &loss))
            told.lost[cause] = loss.count;
    }
}

// The wall clock is read between two readings of ours, in case the thread is held up.
static void update_clock(struct chunk_builder *catalog) {
    uint64_t before_ns = clock_now_ns();
    if (before_ns < told.next_clock_ns)
        return;
    uint64_t wall_ns = clock_read_ns(CLOCK_REALTIME), after_ns = clock_now_ns();
    struct record_clock tie = {before_ns + (after_ns - before_ns) / 2, wall_ns};
    chunk_builder_add(catalog, RECORD_CLOCK, &tie);
    told.next_clock_ns = after_ns + CLOCK_PERIOD_NS;
}

void catalog_update(struct chunk_builder *catalog) {
    if (!told.cupti)
        told.cupti = meta_add_cupti(catalog);
    for (struct record_notice notice; log_notice(told.notices, &notice); told.notices++)
        chunk_builder_add(catalog, RECORD_NOTICE, &notice);
    definitions_add_symbols(catalog);
    update_devices(catalog);
    traffic_describe(catalog);
    update_peaks(catalog);
    update_tensor_peaks(catalog);
    update_losses(catalog, clock_now_ns());
    update_clock(catalog);
}

uint64_t catalog_lost_records(void) {
    uint64_t count = 0;
    for (int cause = 0; cause < LOSS_CAUSE_LIMIT; cause++)
        if (cause < LOSS_NAMES)
            count += told.lost[cause];
    return count;
}
