#include "trace/analysis/words.h"
#include "trace/cli/commands.h"
#include "trace/cli/export_view.h"
#include "trace/cli/ranks.h"
#include "trace/export/output.h"
#include "trace/export/profiles.h"
#include "trace/export/snapshot/torch_snapshot.h"
#include "trace/export/tables/databases.h"
#include "trace/export/timeline/chrome.h"
#include "trace/export/timeline/fit.h"
#include "trace/export/timeline/other_trace.h"
#include "trace/export/timeline/perfetto.h"

#include <ctype.h>
#include <inttypes.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

static const struct format {
    const char *name, *suffix; // the suffix of files that we name
    export_writer *write;
    int (*act)(const struct options *options); // instead, for a format that is not a stream
    bool is_timeline;
    bool is_imported; // as a trace
    bool all_stages;  // in one file, even in a folder
} formats[] = {
    {"chrome", ".trace.json.gz", chrome_write, .is_timeline = true, .is_imported = true},
    {"perfetto", ".pftrace", perfetto_write, .is_timeline = true},
    {"snapshot", ".pickle", torch_snapshot_write, .all_stages = true},
    {"pprof", ".pb.gz", .write = pprof_write},
    {"folded", ".folded", .write = folded_write},
    {"sqlite", ".sqlite", database_write_tables, .is_imported = true, .all_stages = true},
    {"rpd", ".rpd", database_write_rpd, .is_imported = true},
    {"parquet", .act = export_parquet},
};

static const struct format *format_named(const char *name) {
    char names[256] = "";
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (name && strcasecmp(name, formats[i].name) == 0)
            return &formats[i];
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", i ? ", " : "",
                 formats[i].name);
    }
    if (!name)
        fail("export needs -f FORMAT; this version writes: %s", names);
    fail("there is no format '%s'; this version writes: %s", name, names);
}

static void write_file(const struct format *format, const struct export_request *request,
                       const char *path, FILE *open_output(const char *)) {
    if (run_reads(request->run, path) || (request->other && other_trace_is(request->other, path)))
        fail("%s is a trace being read; give -o another name", path);
    export_writer *write = request->other ? other_trace_write : format->write;
    struct fitted fitted;
    fit_request(&fitted, request, write);
    FILE *out = open_output(path);
    write(out, &fitted.request);
    output_finish(out);
    output_announce(path);
}

// A file's name up to its stage. Its parts come from a trace, so they must not be able to leave the
// folder.
static char *stem_of(const struct export_request *request, size_t process) {
    struct trace *trace = run_open(request->run, process);
    const char *prefix = trace->catalog.settings.prefix;
    char place[AXES * 32] = "-TP-unknown", *end = place;
    for (enum axis axis = 0; axis < AXES; axis++) {
        struct maybe rank = text_number(catalog_meta(&trace->catalog, place_keys[axis]));
        if (axis == AXIS_TP && !rank.known)
            rank = trace->rank;
        if (rank.known)
            sprintf(end, "-%s-%" PRIu64, place_marks[axis], rank.value);
        end += strlen(end);
    }
    char *stem =
        heap_printf("%s%s%.128s%s", prefix, *prefix ? "-" : "", request->run->id.data, place);
    trace_close(trace);
    for (char *at = stem; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("._-+", *at))
            *at = '_';
    return stem;
}

// `start` is the folder and the stem.
static void write_into(const char *start, const struct format *format,
                       const struct export_request *request) {
    const char *stage = words_stage(request->filter->stage);
    char *path =
        heap_printf("%s%s%s%s", start, stage ? "-" : "", stage ? stage : "", format->suffix);
    write_file(format, request, path, output_open_anew);
    free(path);
}

static bool has_gpu_work(struct trace *trace, const struct selection *selection) {
    struct cursor cursor;
    bool found = false;
    cursor_open(&cursor, trace, KINDS_GPU, selection);
    while (!found && cursor_next(&cursor))
        found = cursor.picks.count > 0;
    cursor_close(&cursor);
    return found;
}

// The time between stages is seldom nothing, so it earns a file only by its GPU work.
static bool earns_file(const struct export_request *request) {
    bool found = false;
    for (size_t i = 0; i < request->count && !found; i++) {
        struct trace *trace = run_open(request->run, request->first + i);
        struct selection selection;
        selection_init(&selection, trace, request->filter);
        found = request->filter->stage ? coverage_of(&selection).windows > 0
                                       : has_gpu_work(trace, &selection);
        selection_free(&selection);
        trace_close(trace);
    }
    return found;
}

static void write_stage(const char *start, const struct format *format,
                        struct export_request request, struct notes *of_stages) {
    struct notes own = {0};
    notes_begin_part(&own, request.notes);
    request.notes = &own;
    write_into(start, format, &request);
    notes_join_part(of_stages, &own);
    notes_free(&own);
}

// False if nothing that was traced has a stage.
static bool write_stages(const char *start, const struct format *format,
                         struct export_request request) {
    struct filter filter = *request.filter;
    struct notes notes = {0};
    bool staged = false;
    request.filter = &filter;
    filter.by_stage = true;
    for (filter.stage = STAGE_PREFILL; filter.stage < STAGE_LIMIT; filter.stage++) {
        if (earns_file(&request)) {
            write_stage(start, format, request, &notes);
            staged = true;
        }
    }
    filter.stage = STAGE_NONE;
    if (staged && earns_file(&request))
        write_stage(start, format, request, &notes);
    notes_merge(request.notes, &notes);
    notes_free(&notes);
    return staged;
}

static bool shares_file(const struct export_request *request, const char *stem, size_t process) {
    const struct process *processes = request->run->processes.items;
    struct maybe a = processes[request->first].rank, b = processes[process].rank;
    if (a.known != b.known || a.value != b.value)
        return false;
    char *other = stem_of(request, process);
    bool same = strcmp(stem, other) == 0;
    free(other);
    return same;
}

// Ranks that were given one place must not replace each other's files.
static char *unused_start(struct dictionary *used, const char *folder, const char *stem) {
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    char *start = heap_printf("%s%s%s", folder, slash, stem);
    for (size_t n = 2, before = used->texts.count; dictionary_add(used, text_of(start)) < before;
         n++) {
        free(start);
        start = heap_printf("%s%s%s_%zu", folder, slash, stem, n);
    }
    return start;
}

// Processes that share a rank and a place share its file.
static void write_folder(const struct format *format, struct export_request request,
                         const char *folder) {
    struct dictionary used = {0};
    size_t total = request.count;
    output_check_link(folder);
    output_make_folder(folder);
    for (; request.first < total; request.first += request.count) {
        char *stem = stem_of(&request, request.first), *start = unused_start(&used, folder, stem);
        request.count = 1;
        while (request.first + request.count < total &&
               shares_file(&request, stem, request.first + request.count))
            request.count++;
        if (format->all_stages || request.filter->by_stage || !write_stages(start, format, request))
            write_into(start, format, &request);
        free(start);
        free(stem);
    }
    dictionary_free(&used);
}

static bool is_folder(const char *path) {
    struct stat status;
    return path[strlen(path) - 1] == '/' || (stat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

// A bit for each export_part that --only does not name.
static unsigned parts_left_out(const char *only) {
    static const char *const words[PART_LIMIT] = {"gpu",         "calls",   "ranges",
                                                  "operators",   "modules", "steps",
                                                  "collectives", "memory",  "sensors"};
    size_t chosen[PART_LIMIT];
    size_t count = options_words("--only", only, words, PART_LIMIT, chosen, PART_LIMIT);
    unsigned left_out = only ? (1u << PART_LIMIT) - 1 : 0;
    for (size_t i = 0; i < count; i++)
        left_out &= ~(1u << chosen[i]);
    return left_out;
}

static void check_timeline_options(const struct format *format, const struct options *options) {
    const struct timeline_options *timeline = &options->timeline;
    if (!format->is_timeline && (timeline->only || timeline->limit_bytes))
        fail("--only and --max-size are for -f chrome and -f perfetto");
    if (timeline->into && format->write != chrome_write)
        fail("--into is for -f chrome");
}

// A trace that names its rank gets just that rank's events, unless --ranks says otherwise.
static void keep_rank(struct export_request *request, const struct other_trace *other) {
    const struct process *processes = request->run->processes.items;
    size_t total = request->count;
    if (!other->rank.known || request->filter->ranks.count || total == 1)
        return;
    request->count = 0;
    for (size_t i = 0; i < total; i++)
        if (processes[i].rank.known && processes[i].rank.value == other->rank.value)
            request->first = i - request->count++;
    if (!request->count)
        fail("%s is of rank %" PRIu64 ", which this run lacks; choose with --ranks", other->path,
             other->rank.value);
}

// The other trace is on its own host's clock, so ours stay on theirs too.
static void write_with_other(const struct format *format, struct export_request request,
                             const char *into, const char *path) {
    if (is_folder(path))
        fail("--into writes one file, but -o %s is a folder", path);
    struct other_trace other;
    other_trace_read(&other, into);
    keep_rank(&request, &other);
    request.other = &other;
    request.base_wall_ns = other_trace_base_wall_ns(&other, &request);
    write_file(format, &request, path, output_open);
    other_trace_free(&other);
}

// Other tools' traces have no run ids, so a folder of them is read whole, exports and all.
static void warn_of_doubling(const struct run *run, const char *source, const char *path) {
    char *copy = heap_printf("%s", path);
    struct stat folder;
    if (run->converted.count && source && stat(source, &folder) == 0 && strcmp(path, "-") != 0 &&
        path_leads_to(is_folder(path) ? path : dirname(copy), &folder))
        warning("the export lies among the traces in %s; move it, or the next reading of that "
                "folder counts each event twice",
                source);
    free(copy);
}

int command_export(const struct options *options) {
    const struct format *format = format_named(options->export_format);
    const char *path = options->export_path;
    const char *into = options->timeline.into;
    check_timeline_options(format, options);
    struct flame_view view = export_view(options);
    if (format->act)
        return format->act(options);
    if (options->python || options->run_id)
        fail("--python and --run-id are for -f parquet");
    if (!path || !*path)
        fail("export needs -o OUT: a file such as trace.json.gz, or a folder ending in /");
    unsigned left_out = parts_left_out(options->timeline.only);
    struct reading reading;
    reading_start(&reading, options);
    if (!into)
        ranks_align(&reading);
    struct export_request request = {.run = &reading.run,
                                     .count = reading.run.processes.count,
                                     .filter = &options->filter,
                                     .left_out = left_out,
                                     .limit_bytes = options->timeline.limit_bytes,
                                     .base_wall_ns = export_base_wall_ns(&reading.run),
                                     .notes = &reading.notes,
                                     .view = view};
    if (into)
        write_with_other(format, request, into, path);
    else if (is_folder(path))
        write_folder(format, request, path);
    else
        write_file(format, &request, path, output_open);
    if (format->is_imported)
        warn_of_doubling(&reading.run, options->path, path);
    sheet_warn(&reading.notes, reading.run.processes.count);
    reading_stop(&reading);
    return STATUS_DONE;
}
