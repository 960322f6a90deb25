#include "trace/export/timeline/other_trace.h"

#include "trace/export/timeline/chrome_events.h"
#include "trace/import/input/decimal.h"
#include "trace/import/input/json_scan.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

// No other clock has run for this long: it is the Unix time of 2001.
#define EARLIEST_UNIX_NS (UINT64_C(1000000000) * SECOND_NS)

// Scripts hold ids as doubles, so ours follow only those that leave room for that.
#define ID_LIMIT (UINT64_C(1) << 52)

static struct input *open_or_fail(const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        fail("--into %s: it is read twice, so it must be a plain file", path);
    struct input *input = input_open(path);
    if (!input)
        fail("cannot read %s: %s", path, strerror(errno));
    return input;
}

static struct maybe take_number(struct scan *scan, int places) {
    struct decimal number = decimal_of(scan_value(scan), places);
    return known_if(number.known && !number.negative, number.magnitude);
}

static void take_id(struct other_trace *other, struct scan *scan) {
    uint64_t id = take_number(scan, 0).value;
    if (id < ID_LIMIT)
        other->last_id = greater(other->last_id, id);
}

static void read_arguments(struct other_trace *other, struct scan *scan) {
    for (struct text key; scan_member(scan, &key);) {
        if (text_is(key, "correlation") || text_is(key, "External id"))
            take_id(other, scan);
        else
            scan_discard(scan);
    }
}

// Metadata often has the time 0, whatever the clock.
static void take_time(struct other_trace *other, struct maybe time_ns) {
    if (!time_ns.known || !time_ns.value)
        return;
    other->first_ns =
        other->first_ns.known ? known(lesser(other->first_ns.value, time_ns.value)) : time_ns;
    other->last_ns = maybe_greater(other->last_ns, time_ns);
}

static void read_event(struct other_trace *other, struct scan *scan) {
    for (struct text key; scan_member(scan, &key);) {
        if (text_is(key, "ts")) {
            take_time(other, take_number(scan, 3));
        } else if (text_is(key, "pid")) {
            struct maybe pid = take_number(scan, 0);
            if (pid.known)
                idmap_add(&other->pids, pid.value);
        } else if (text_is(key, "id")) {
            take_id(other, scan);
        } else if (text_is(key, "args") && scan_enter(scan, '{')) {
            read_arguments(other, scan);
        } else {
            scan_discard(scan);
        }
    }
}

// False if the text ends inside an event.
static bool read_events(struct other_trace *other, struct scan *scan) {
    other->list_offset = scan->passed_bytes + (size_t)(scan->at - scan->buffer);
    other->has_events = false;
    while (scan_item(scan)) {
        other->has_events = true;
        if (scan_enter(scan, '{'))
            read_event(other, scan);
        else
            scan_discard(scan);
        if (scan->state != SCAN_GOOD)
            return false;
        scan_release(scan);
    }
    return true;
}

static void read_rank(struct other_trace *other, struct scan *scan) {
    for (struct text key; scan_member(scan, &key);) {
        if (text_is(key, "rank"))
            other->rank = take_number(scan, 0);
        else
            scan_discard(scan);
    }
}

// The format lets a bare list go without its closing bracket.
static bool read_document(struct other_trace *other, struct scan *scan) {
    if (scan_enter(scan, '['))
        return read_events(other, scan) && scan->state <= SCAN_ENDED;
    bool entered = scan_enter(scan, '{');
    for (struct text key; entered && scan_member(scan, &key);) {
        if (text_is(key, "traceEvents") && scan_enter(scan, '['))
            read_events(other, scan);
        else if (text_is(key, "baseTimeNanoseconds"))
            other->base_wall_ns = take_number(scan, 0);
        else if (text_is(key, "distributedInfo") && scan_enter(scan, '{'))
            read_rank(other, scan);
        else
            scan_discard(scan);
    }
    return scan->state == SCAN_GOOD;
}

void other_trace_read(struct other_trace *other, const char *path) {
    *other = (struct other_trace){.path = path};
    struct input *input = open_or_fail(path);
    struct scan scan;
    scan_open(&scan, input);
    bool whole = read_document(other, &scan);
    if (input_problem(input))
        fail("cannot read %s: %s", path, input_problem(input));
    if (!other->list_offset)
        fail("--into %s: it is no Chrome trace, since it has no list of events", path);
    if (!whole || input_is_cut(input))
        fail("--into %s: its JSON is damaged or cut short", path);
    scan_close(&scan);
    input_close(input);
}

void other_trace_free(struct other_trace *other) {
    idmap_free(&other->pids);
}

bool other_trace_is(const struct other_trace *other, const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && path_leads_to(other->path, &file);
}

static bool ran_at(const struct trace *trace, const struct other_trace *other, uint64_t base_ns) {
    const struct catalog *catalog = &trace->catalog;
    uint64_t first_ns = catalog->start_ns.known
                            ? lesser(catalog->start_ns.value, trace->first_ns.value)
                            : trace->first_ns.value;
    return trace->first_ns.known &&
           catalog_wall_ns(catalog, first_ns) <= capped_sum(base_ns, other->last_ns.value) &&
           capped_sum(base_ns, other->first_ns.value) <=
               catalog_wall_ns(catalog, trace->last_ns.value);
}

// With no base and no Unix times, it may count as the host's monotonic clock does.
uint64_t other_trace_base_wall_ns(const struct other_trace *other,
                                  const struct export_request *request) {
    bool is_told = other->base_wall_ns.known || other->last_ns.value >= EARLIEST_UNIX_NS;
    if (!other->last_ns.known)
        return other->base_wall_ns.value;
    for (size_t i = 0; i < request->count; i++) {
        struct trace *trace = run_open(request->run, request->first + i);
        uint64_t base_ns =
            is_told ? other->base_wall_ns.value : catalog_wall_ns(&trace->catalog, 0);
        bool meets = (is_told || !trace->imported) && ran_at(trace, other, base_ns);
        trace_close(trace);
        if (meets && !is_told)
            warning("%s has no baseTimeNanoseconds; its times are taken for CLOCK_MONOTONIC's",
                    other->path);
        if (meets)
            return base_ns;
    }
    if (!is_told)
        fail("--into %s: its clock is unknown, since it has no baseTimeNanoseconds, and its times "
             "are neither Unix times nor this run's on CLOCK_MONOTONIC",
             other->path);
    warning("%s was recorded at another time than this run, so their events lie apart",
            other->path);
    return other->base_wall_ns.value;
}

static void add_events(FILE *out, const struct export_request *request) {
    struct json json = {.out = out, .depth = 1};
    struct drawing drawing = {.request = request};
    chrome_write_events(&json, &drawing);
    if (json.follows && request->other->has_events)
        putc(',', out);
    drawing_free(&drawing);
}

void other_trace_write(FILE *out, const struct export_request *request) {
    const struct other_trace *other = request->other;
    struct input *input = open_or_fail(other->path);
    struct unicode text = unicode_open(input);
    char buffer[1 << 16];
    uint64_t offset = 0;
    for (size_t size; (size = unicode_read(&text, buffer, sizeof buffer)); offset += size) {
        bool is_here = offset < other->list_offset && other->list_offset <= offset + size;
        size_t before = is_here ? other->list_offset - offset : size;
        fwrite(buffer, 1, before, out);
        if (is_here)
            add_events(out, request);
        fwrite(buffer + before, 1, size - before, out);
    }
    if (input_problem(input) || input_is_cut(input) || offset < other->list_offset)
        fail("%s changed while it was read", other->path);
    input_close(input);
}
