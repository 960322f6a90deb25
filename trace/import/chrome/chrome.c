#include "trace/import/chrome/chrome.h"

#include "trace/import/chrome/reader.h"

#include <inttypes.h>

enum { DEVICES_LIMIT = 1024 };

// What stands around the events, before or after them.
struct document {
    struct chrome_reader reader;
    struct scan scan;
    LIST(struct record_device) devices;
    struct maybe rank, world_size, base_ns;
    struct text host;
    bool listed;      // the events' list has begun
    bool announced;   // by a key that only traces have
    bool whole;       // it ends where it may
    uint64_t entries; // of the list, but for empty ones
};

static bool recognises(struct text head) {
    return unicode_first(head) == '{' || unicode_first(head) == '[';
}

static struct maybe take_number(struct scan *scan) {
    struct decimal number = decimal_of(scan_value(scan), 0);
    return known_if(number.known && !number.negative && scan->state == SCAN_GOOD, number.magnitude);
}

static struct text take_text(struct document *document) {
    struct text text = scan_value(&document->scan);
    return text.size ? dictionary_keep(&document->reader.rows.texts, text) : text_of("");
}

// The second names are those of early 2021.
static uint32_t *device_field(struct record_device *device, struct text key) {
    const struct {
        const char *name, *old_name;
        uint32_t *field;
    } fields[] = {
        {"id", "id", &device->ordinal},
        {"computeMajor", "major", &device->major},
        {"computeMinor", "minor", &device->minor},
        {"numSms", "multiProcessorCount", &device->multiprocessors},
        {"maxThreadsPerMultiprocessor", "maxThreadsPerMultiProcessor",
         &device->threads_per_multiprocessor},
        {"regsPerMultiprocessor", "regsPerMultiprocessor", &device->registers_per_multiprocessor},
        {"sharedMemPerMultiprocessor", "sharedMemPerMultiprocessor",
         &device->shared_bytes_per_multiprocessor},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (text_is(key, fields[i].name) || text_is(key, fields[i].old_name))
            return fields[i].field;
    return NULL;
}

static void read_device(struct document *document) {
    struct scan *scan = &document->scan;
    struct record_device device = {.ordinal = (uint32_t)document->devices.count};
    for (struct text key; scan_member(scan, &key);) {
        uint32_t *field = device_field(&device, key);
        if (field)
            *field = (uint32_t)take_number(scan).value;
        else if (text_is(key, "totalGlobalMem"))
            device.total_bytes = take_number(scan).value;
        else if (text_is(key, "name"))
            device.name = take_text(document);
        else
            scan_discard(scan);
    }
    if (scan->state == SCAN_GOOD && document->devices.count < DEVICES_LIMIT)
        *LIST_ADD(document->devices) = device;
}

static void read_devices(struct document *document) {
    document->announced = true;
    while (scan_item(&document->scan)) {
        if (scan_enter(&document->scan, '{'))
            read_device(document);
        else
            scan_discard(&document->scan);
    }
}

static void read_ranks(struct document *document) {
    struct scan *scan = &document->scan;
    document->announced = true;
    for (struct text key; scan_member(scan, &key);) {
        if (text_is(key, "rank"))
            document->rank = take_number(scan);
        else if (text_is(key, "world_size"))
            document->world_size = take_number(scan);
        else
            scan_discard(scan);
    }
}

// Returns whether the input ended inside an entry.
static bool read_events(struct document *document) {
    struct scan *scan = &document->scan;
    struct chrome_reader *reader = &document->reader;
    document->listed = true;
    while (scan_item(scan)) {
        bool is_object = scan_enter(scan, '{');
        if (is_object)
            event_read(&reader->event, scan);
        else
            scan_discard(scan);
        document->entries += !is_object || reader->event.present;
        if (scan->state != SCAN_GOOD)
            return true;
        if (is_object)
            chrome_take(reader);
        else
            reader->unread++;
        scan_release(scan);
    }
    return false;
}

static void read_object(struct document *document) {
    struct scan *scan = &document->scan;
    for (struct text key; scan_member(scan, &key);) {
        if (text_is(key, "traceEvents") && scan_enter(scan, '[')) {
            document->announced = true;
            read_events(document);
        } else if ((text_is(key, "deviceProperties") || text_is(key, "computeProperties")) &&
                   scan_enter(scan, '[')) {
            read_devices(document);
        } else if (text_is(key, "distributedInfo") && scan_enter(scan, '{')) {
            read_ranks(document);
        } else if (text_is(key, "baseTimeNanoseconds")) {
            document->base_ns = take_number(scan);
        } else if (text_is(key, "host_name")) {
            document->host = take_text(document);
        } else {
            scan_discard(scan);
        }
    }
}

// The format lets a bare list go without its closing bracket.
static void read_document(struct document *document) {
    struct scan *scan = &document->scan;
    if (scan_enter(scan, '[')) {
        document->whole = !read_events(document);
    } else if (scan_enter(scan, '{')) {
        read_object(document);
        document->whole = scan->state == SCAN_GOOD;
    }
    scan_finish(scan);
}

static bool judge(struct import *import, const struct document *document) {
    const struct scan *scan = &document->scan;
    bool is_trace = document->announced || document->reader.events;
    bool (*reject)(struct import *, const char *, ...) = is_trace ? import_refuse : import_disown;
    if (scan->state == SCAN_TOO_DEEP)
        return reject(import, "its JSON nests over %d deep, which is the limit", SCAN_DEPTH_LIMIT);
    if (scan->state == SCAN_TOO_LONG)
        return reject(import, "it has a string or an event of over %d MiB, which is the limit",
                      SCAN_HELD_LIMIT_MIB);
    if (scan->state == SCAN_MALFORMED)
        return reject(import,
                      "its JSON is damaged: %s should stand at byte %" PRIu64 " of its text",
                      scan->expected, scan->stop_offset);
    if (!document->whole && !is_trace)
        return import_refuse(import, "its JSON is cut short before any event");
    if (!document->listed && document->whole)
        return import_disown(import, "it is JSON, but has no list of \"traceEvents\"");
    if (document->entries && !document->reader.events && document->whole)
        return reject(import, "it is JSON, but its list holds no trace events");
    return true;
}

static void note_count(struct sink *sink, uint64_t count, const char *what) {
    if (count)
        sink_note(sink, "%s: %" PRIu64 ".", what, count);
}

static void describe_process(const struct document *document, const struct part *part) {
    const struct rows *rows = &document->reader.rows;
    if (document->host.size)
        sink_meta(part->sink, "host", document->host);
    for (size_t i = 0; i < rows->pids.count && part->calling_pids == 1; i++) {
        const struct pid *pid = &rows->pids.items[i];
        if (pid->calls && pid->number.known)
            sink_meta_number(part->sink, "pid", pid->number.value);
        if (pid->calls && pid->name.size)
            sink_meta(part->sink, "command", pid->name);
    }
}

static void describe_part(const struct document *document, const struct part *part) {
    struct sink *sink = part->sink;
    bool alone = document->reader.rows.parts.count == 1 && !part->own;
    struct maybe rank = alone && document->rank.known ? document->rank : part->rank;
    if (rank.known)
        sink_meta_number(sink, "rank", rank.value);
    chrome_add_communicators(part, rank, document->world_size);
    for (size_t i = 0; i < document->devices.count && !part->own; i++)
        sink_add(sink, RECORD_DEVICE, &document->devices.items[i]);
    if (document->base_ns.value)
        sink_epoch(sink, (int64_t)document->base_ns.value);
    if (document->world_size.known)
        sink_meta_number(sink, "world_size", document->world_size.value);
    if (alone)
        describe_process(document, part);
    if (part->calling_pids > 1)
        sink_note(sink,
                  "The calls of %" PRIu32
                  " processes are read as one's, so GPU work may be tied to "
                  "the wrong call; name a folder with a file for each instead.",
                  part->calling_pids);
}

static void finish(struct import *import, struct document *document) {
    struct chrome_reader *reader = &document->reader;
    struct rows *rows = &reader->rows;
    chrome_finish_deferred(reader);
    if (!rows->parts.count)
        rows_numbered_part(rows, 0);
    rows_finish(rows);
    for (size_t i = 0; i < rows->parts.count; i++)
        describe_part(document, rows->parts.items[i]);
    const struct part *first = rows->parts.items[0];
    note_count(first->sink, reader->timeless, "Events with no usable time left out");
    note_count(first->sink, reader->unmatched, "Ends or beginnings with no match left out");
    note_count(first->sink, reader->unread, "Counters, samples and other such entries left out");
    import_call(import, reader->from_torch && !first->own ? "torch.profiler" : "Chrome");
    if (!document->whole)
        import_mark_cut(import);
}

static bool read_chrome(struct import *import, struct input *input) {
    struct document document = {
        .reader = {.rows.import = import, .first_ns = INT64_MAX, .last_ns = INT64_MIN}};
    scan_open(&document.scan, input);
    document.scan.after_name = "\", \"pid\": ";
    read_document(&document);
    bool good = judge(import, &document);
    if (good)
        finish(import, &document);
    scan_close(&document.scan);
    rows_free(&document.reader.rows);
    for (size_t i = 0; i < COUNT_OF(document.reader.copies); i++)
        free(document.reader.copies[i].items);
    free(document.reader.words.items);
    free(document.devices.items);
    return good;
}

const struct import_format chrome_format = {recognises, read_chrome};
