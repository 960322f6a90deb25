#include "trace/export/timeline/perfetto.h"

#include "trace/export/timeline/drawing.h"
#include "trace/export/timeline/perfetto_packets.h"

#include <inttypes.h>

// Field numbers and enum values, by message.
enum { PACKET_CLOCKS = 6, PACKET_TIME = 8, PACKET_EVENT = 11, PACKET_INTERNED = 12 };
enum { PACKET_TRACK = 60, PACKET_IS_FIRST = 87 };
enum { SNAPSHOT_CLOCK = 1, SNAPSHOT_PRIMARY = 2, CLOCK_ID = 1, CLOCK_TIME = 2 };
enum { CLOCK_OF_UNIX = 1, CLOCK_OF_TRACE = 6 };
enum { TRACK_UUID = 1, TRACK_NAME = 2, TRACK_PROCESS = 3, TRACK_OF_THREAD = 4, TRACK_PARENT = 5 };
enum { TRACK_COUNTER = 8, COUNTER_UNIT = 3, COUNTER_UNIT_NAME = 6, UNIT_BYTES = 3 };
enum { PROCESS_PID = 1, PROCESS_NAME = 6, THREAD_PID = 1, THREAD_TID = 2, THREAD_NAME = 5 };
enum { EVENT_CATEGORY = 3, EVENT_ARGUMENT = 4, EVENT_TYPE = 9, EVENT_NAME = 10, EVENT_TRACK = 11 };
enum { EVENT_NAME_TEXT = 23, EVENT_COUNTER = 30, EVENT_FLOW = 47 };
enum { TYPE_BEGIN = 1, TYPE_END = 2, TYPE_INSTANT = 3, TYPE_COUNTER = 4 };
enum { ARGUMENT_KEY = 1, ARGUMENT_FLAG = 2, ARGUMENT_UINT = 3, ARGUMENT_INT = 4 };
enum { ARGUMENT_DOUBLE = 5, ARGUMENT_TEXT = 6, ARGUMENT_WORD = 17 };
enum { INTERNED_ID = 1, INTERNED_TEXT = 2 };

// Each table of interned texts has ids of its own.
enum table { CATEGORIES, NAMES, KEYS, VALUES, TABLES };
static const unsigned table_fields[TABLES] = {1, 2, 3, 29};

struct perfetto {
    struct packets packets;
    uint64_t base_wall_ns;
    struct maybe first_wall_ns;
    LIST(uint32_t) ids; // TABLES for each word; 0 if it has none
    uint32_t last_ids[TABLES];
    struct protobuf fresh; // what the next packet has to intern
    struct idmap tracks;   // a track's uuid is its index plus 1
    LIST(uint64_t) rows;   // their uuids
};

// What tells tracks apart in the map: a counter's name, or one of these.
enum { KEY_PROCESS = WORDS_OURS, KEY_ROW, KEY_NOTES, KEY_BITS = 8 };
_Static_assert(KEY_NOTES < 1 << KEY_BITS, "a key holds a word beside a number");

static uint64_t uuid_of(struct perfetto *perfetto, uint64_t number, unsigned what) {
    return idmap_add(&perfetto->tracks, number << KEY_BITS | what) + 1;
}

static uint32_t interned(struct drawing *drawing, enum table table, uint32_t word) {
    struct perfetto *perfetto = drawing->pen_state;
    size_t index = (size_t)word * TABLES + table;
    LIST_RESERVE(perfetto->ids, index + 1);
    uint32_t *id = &perfetto->ids.items[index];
    if (!*id) {
        *id = ++perfetto->last_ids[table];
        size_t entry = protobuf_begin(&perfetto->fresh, table_fields[table]);
        protobuf_number(&perfetto->fresh, INTERNED_ID, *id);
        protobuf_text(&perfetto->fresh, INTERNED_TEXT, word_text(&drawing->words, word));
        protobuf_end(&perfetto->fresh, entry);
    }
    return *id;
}

// Returns what end_message takes.
static size_t begin_track(struct perfetto *perfetto, uint64_t uuid) {
    packet_begin(&perfetto->packets, 0);
    size_t track = protobuf_begin(&perfetto->packets.batch, PACKET_TRACK);
    protobuf_number(&perfetto->packets.batch, TRACK_UUID, uuid);
    return track;
}

static size_t begin_event(struct perfetto *perfetto, uint64_t wall_ns, unsigned type,
                          uint64_t uuid) {
    struct protobuf *out = &perfetto->packets.batch;
    if (!perfetto->first_wall_ns.known)
        perfetto->first_wall_ns = known(wall_ns);
    packet_begin(&perfetto->packets, SEQUENCE_NEEDS_STATE);
    protobuf_number(out, PACKET_TIME, floored_difference(wall_ns, perfetto->base_wall_ns));
    size_t event = protobuf_begin(out, PACKET_EVENT);
    protobuf_number(out, EVENT_TYPE, type);
    protobuf_number(out, EVENT_TRACK, uuid);
    return event;
}

static void end_message(struct perfetto *perfetto, size_t message) {
    struct protobuf *out = &perfetto->packets.batch, *fresh = &perfetto->fresh;
    protobuf_end(out, message);
    if (fresh->bytes.count)
        protobuf_bytes(out, PACKET_INTERNED, fresh->bytes.items, fresh->bytes.count);
    fresh->bytes.count = 0;
    packet_end(&perfetto->packets);
}

// Perfetto keeps pid 0 for the kernel's idle task, and a lone process's GPUs are numbered from 0.
static uint64_t shown_pid(uint64_t pid) {
    enum { PIDS_OF_DEVICES = 64, ABOVE_REAL_PIDS = 4900000 };
    return pid < PIDS_OF_DEVICES ? ABOVE_REAL_PIDS + pid : pid;
}

static void write_process(struct drawing *drawing, uint64_t pid, uint16_t device) {
    struct perfetto *perfetto = drawing->pen_state;
    struct protobuf *out = &perfetto->packets.batch;
    char *name = device == DEVICE_HOST ? heap_printf("%s: CPU", drawing->label)
                                       : heap_printf("%s: GPU %u", drawing->label, device);
    size_t track = begin_track(perfetto, uuid_of(perfetto, pid, KEY_PROCESS));
    size_t process = protobuf_begin(out, TRACK_PROCESS);
    protobuf_number(out, PROCESS_PID, shown_pid(pid));
    protobuf_text(out, PROCESS_NAME, text_of(name));
    protobuf_end(out, process);
    end_message(perfetto, track);
    free(name);
}

// The viewer shows tracks with one name and one parent as one.
static void write_row(struct drawing *drawing, struct row_id row, const struct row_look *look) {
    struct perfetto *perfetto = drawing->pen_state;
    struct protobuf *out = &perfetto->packets.batch;
    uint64_t uuid = uuid_of(perfetto, row.number, KEY_ROW);
    *LIST_ADD(perfetto->rows) = uuid;
    size_t track = begin_track(perfetto, uuid);
    if (look->is_thread && row.tid && row.tid <= INT32_MAX) {
        size_t thread = protobuf_begin(out, TRACK_OF_THREAD);
        protobuf_number(out, THREAD_PID, shown_pid(row.pid));
        protobuf_number(out, THREAD_TID, row.tid);
        protobuf_text(out, THREAD_NAME, text_of(look->name));
        protobuf_end(out, thread);
    } else {
        protobuf_number(out, TRACK_PARENT, uuid_of(perfetto, row.pid, KEY_PROCESS));
        protobuf_text(out, TRACK_NAME, text_of(look->name));
    }
    end_message(perfetto, track);
}

static uint64_t counter_track(struct drawing *drawing, const struct drawn *event) {
    struct perfetto *perfetto = drawing->pen_state;
    struct protobuf *out = &perfetto->packets.batch;
    size_t before = perfetto->tracks.keys.count;
    uint64_t uuid = uuid_of(perfetto, event->row.pid, event->name);
    if (uuid <= before)
        return uuid;
    size_t track = begin_track(perfetto, uuid);
    protobuf_number(out, TRACK_PARENT, uuid_of(perfetto, event->row.pid, KEY_PROCESS));
    protobuf_text(out, TRACK_NAME, word_text(&drawing->words, event->name));
    size_t counter = protobuf_begin(out, TRACK_COUNTER);
    if (event->arguments[0].key == WORD_BYTES)
        protobuf_number(out, COUNTER_UNIT, UNIT_BYTES);
    else
        protobuf_text(out, COUNTER_UNIT_NAME, word_text(&drawing->words, event->arguments[0].key));
    protobuf_end(out, counter);
    end_message(perfetto, track);
    return uuid;
}

static void write_counter(struct drawing *drawing, const struct drawn *event) {
    struct perfetto *perfetto = drawing->pen_state;
    uint64_t uuid = counter_track(drawing, event);
    size_t message = begin_event(perfetto, event->wall_ns, TYPE_COUNTER, uuid);
    protobuf_number(&perfetto->packets.batch, EVENT_COUNTER,
                    lesser(event->arguments[0].number, INT64_MAX));
    end_message(perfetto, message);
}

static void write_value(struct drawing *drawing, struct protobuf *out,
                        const struct argument *argument) {
    char triple[48];
    switch (argument->type) {
    case VALUE_NUMBER:
        protobuf_number(out, ARGUMENT_UINT, argument->number);
        break;
    case VALUE_NEGATIVE:
        protobuf_number(out, ARGUMENT_INT, -argument->number);
        break;
    case VALUE_THOUSANDTHS:
        protobuf_double(out, ARGUMENT_DOUBLE, (double)argument->number / 1000);
        break;
    case VALUE_FLAG:
        protobuf_number(out, ARGUMENT_FLAG, argument->number != 0);
        break;
    case VALUE_TRIPLE:
        protobuf_bytes(out, ARGUMENT_TEXT, triple,
                       (size_t)snprintf(triple, sizeof triple, "%" PRIu32 ",%" PRIu32 ",%" PRIu32,
                                        argument->triple[0], argument->triple[1],
                                        argument->triple[2]));
        break;
    default:
        protobuf_number(out, ARGUMENT_WORD, interned(drawing, VALUES, (uint32_t)argument->number));
    }
}

static void write_details(struct drawing *drawing, struct protobuf *out,
                          const struct drawn *event) {
    protobuf_number(out, EVENT_CATEGORY, interned(drawing, CATEGORIES, event->category));
    if (event->name == WORD_PASSING)
        protobuf_text(out, EVENT_NAME_TEXT, word_text(&drawing->words, event->name));
    else
        protobuf_number(out, EVENT_NAME, interned(drawing, NAMES, event->name));
    ARRAY_EACH (const struct argument, at, event->arguments, event->count) {
        if (at->key <= WORD_LAST_DISPENSABLE && event->category != WORD_SYNC)
            continue;
        size_t argument = protobuf_begin(out, EVENT_ARGUMENT);
        protobuf_number(out, ARGUMENT_KEY, interned(drawing, KEYS, at->key));
        write_value(drawing, out, at);
        protobuf_end(out, argument);
    }
    if (event->flow) // never as terminating, since one call may lead to much work
        protobuf_fixed64(out, EVENT_FLOW, event->link);
}

// A slice's end follows its beginning at once. Readers sort by time and keep the order of ties,
// which the drawing's order makes right.
static void write_event(struct drawing *drawing, const struct drawn *event) {
    struct perfetto *perfetto = drawing->pen_state;
    if (event->shape == SHAPE_COUNTER) {
        write_counter(drawing, event);
        return;
    }
    bool lasts = event->shape == SHAPE_SLICE;
    uint64_t uuid = perfetto->rows.items[event->row.number];
    size_t message = begin_event(perfetto, event->wall_ns, lasts ? TYPE_BEGIN : TYPE_INSTANT, uuid);
    write_details(drawing, &perfetto->packets.batch, event);
    end_message(perfetto, message);
    if (lasts)
        end_message(perfetto, begin_event(perfetto, capped_sum(event->wall_ns, event->duration_ns),
                                          TYPE_END, uuid));
}

static void write_clock(struct protobuf *out, unsigned id, uint64_t time_ns) {
    size_t clock = protobuf_begin(out, SNAPSHOT_CLOCK);
    protobuf_number(out, CLOCK_ID, id);
    protobuf_number(out, CLOCK_TIME, time_ns);
    protobuf_end(out, clock);
}

// Times count from the base, which this ties to Unix time.
static void write_clocks(struct perfetto *perfetto) {
    struct protobuf *out = &perfetto->packets.batch;
    packet_begin(&perfetto->packets, SEQUENCE_CLEARS);
    protobuf_number(out, PACKET_IS_FIRST, 1);
    size_t snapshot = protobuf_begin(out, PACKET_CLOCKS);
    write_clock(out, CLOCK_OF_TRACE, 0);
    write_clock(out, CLOCK_OF_UNIX, perfetto->base_wall_ns);
    protobuf_number(out, SNAPSHOT_PRIMARY, CLOCK_OF_TRACE);
    end_message(perfetto, snapshot);
}

// They are instants on a track of their own, where the first event is.
static void write_notes(struct perfetto *perfetto, const struct notes *notes) {
    struct protobuf *out = &perfetto->packets.batch;
    uint64_t uuid = uuid_of(perfetto, 0, KEY_NOTES);
    size_t track = begin_track(perfetto, uuid);
    protobuf_text(out, TRACK_NAME, text_of("gpushim notes"));
    end_message(perfetto, track);
    for (size_t i = 0; i < notes->list.count; i++) {
        char *sentence = note_sentence(&notes->list.items[i]);
        size_t event = begin_event(perfetto, perfetto->first_wall_ns.value, TYPE_INSTANT, uuid);
        protobuf_text(out, EVENT_NAME_TEXT, text_of(sentence));
        end_message(perfetto, event);
        free(sentence);
    }
}

void perfetto_write(FILE *out, const struct export_request *request) {
    static const struct pen pen = {write_process, write_row, write_event, true};
    struct perfetto perfetto = {.packets = {.out = out, .packs = !request->trial},
                                .base_wall_ns = request->base_wall_ns};
    struct drawing drawing = {.request = request, .pen = &pen, .pen_state = &perfetto};
    write_clocks(&perfetto);
    drawing_draw(&drawing);
    if (drawing.notes.list.count)
        write_notes(&perfetto, &drawing.notes);
    drawing_free(&drawing);
    packets_finish(&perfetto.packets);
    protobuf_free(&perfetto.fresh);
    idmap_free(&perfetto.tracks);
    free(perfetto.ids.items);
    free(perfetto.rows.items);
}
