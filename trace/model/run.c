#include "trace/model/run.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { RUNS_NAMED = 5, SMALL_TRACE_BYTES = 16 << 20 };

static const char default_path[] = "gpushim-out";

static void glance(struct run *run, struct process *process) {
    struct trace *trace = native_open(process->segments, process->segment_count, NATIVE_GLANCE);
    const struct catalog *catalog = &trace->catalog;
    struct text id = catalog_meta(catalog, "run");
    process->run_from_name = !id.data;
    process->run = dictionary_keep(&run->ids, id.data ? id : segment_named_run(process->segments));
    struct text source = catalog_meta(catalog, "rank_source");
    struct maybe named = segment_named_rank(process->segments);
    process->rank = trace->rank;
    process->rank_is_settled =
        source.data && !text_is(source, "none") && named.known && named.value == trace->rank.value;
    process->wall_ns = process->segments->modified_ns;
    if (catalog->clock.wall_ns)
        process->wall_ns = catalog->start_ns.known
                               ? catalog_wall_ns(catalog, catalog->start_ns.value)
                               : catalog->clock.wall_ns;
    trace_close(trace);
}

static bool names_run(struct text name, struct text id) {
    if (name.size <= id.size)
        return text_equal(name, id);
    const char *tail = name.data + name.size - id.size;
    return tail[-1] == '-' && text_equal((struct text){tail, id.size}, id);
}

static void strip_prefix(const struct run *run, struct process *process) {
    for (size_t i = 0; i < run->processes.count; i++) {
        const struct process *other = &run->processes.items[i];
        if (!other->run_from_name && names_run(process->run, other->run)) {
            process->run = other->run;
            return;
        }
    }
}

static int newest_first(const void *left, const void *right) {
    const struct process *a = left, *b = right;
    if (a->wall_ns != b->wall_ns)
        return order_of(b->wall_ns, a->wall_ns);
    return a->converted ? (b->converted > a->converted) - (b->converted < a->converted)
                        : strcmp(b->segments->path, a->segments->path);
}

static int by_rank(const void *left, const void *right) {
    const struct process *a = left, *b = right;
    if (a->rank.known != b->rank.known)
        return b->rank.known - a->rank.known;
    return a->rank.value != b->rank.value ? order_of(a->rank.value, b->rank.value)
                                          : newest_first(right, left);
}

static void list_processes(struct run *run) {
    for (size_t first = 0; first < run->segments.count;) {
        struct process *process = LIST_ADD(run->processes);
        process->segments = &run->segments.items[first];
        process->segment_count = segments_of_process(&run->segments, first);
        first += process->segment_count;
        glance(run, process);
    }
    for (size_t i = 0; i < run->processes.count; i++)
        if (run->processes.items[i].run_from_name)
            strip_prefix(run, &run->processes.items[i]);
    LIST_SORT(run->processes, newest_first);
}

static _Noreturn void no_such_run(const char *folder, const char *id,
                                  const struct dictionary *ids) {
    char list[1024] = "";
    for (size_t i = 0; i < lesser(ids->texts.count, RUNS_NAMED); i++)
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s%.100s", i ? ", " : "",
                 ids->texts.items[i].data);
    fail("%s holds no run '%s'; newest first, it holds %s%s", folder, id, list,
         ids->texts.count > RUNS_NAMED ? " and more" : "");
}

static void keep_run(struct run *run, const char *folder, const char *id) {
    struct dictionary ids = {0};
    struct text wanted = id ? text_of(id) : run->processes.items[0].run;
    size_t kept = 0;
    for (size_t i = 0; i < run->processes.count; i++) {
        struct process process = run->processes.items[i];
        dictionary_add(&ids, process.run);
        if (text_equal(process.run, wanted))
            run->processes.items[kept++] = process;
    }
    if (!kept)
        no_such_run(folder, wanted.data, &ids);
    run->processes.count = kept;
    run->id = run->processes.items[0].run;
    run->other_runs = ids.texts.count - 1;
    dictionary_free(&ids);
}

// A rank may be learned late, so this takes the whole catalog, unless the rank is surely another.
static void keep_ranks(struct run *run, const struct spans *ranks, bool whole_run) {
    size_t kept = 0;
    for (size_t i = 0; i < run->processes.count; i++) {
        struct process process = run->processes.items[i];
        if (ranks->count && process.rank_is_settled && !spans_contain(ranks, process.rank.value))
            continue;
        struct trace *trace = run_open(run, i);
        struct text host = catalog_meta(&trace->catalog, "host");
        process.rank = trace->rank;
        process.host = dictionary_keep_known(&run->ids, host);
        process.ended_wall_ns =
            known_if(trace->health.ended && trace->catalog.clock.wall_ns,
                     catalog_wall_ns(&trace->catalog, trace->health.end.time_ns));
        if (process.converted)
            process.wall_ns = catalog_wall_ns(&trace->catalog, trace->catalog.start_ns.value);
        struct maybe world_size = text_number(catalog_meta(&trace->catalog, "world_size"));
        if (whole_run && !ranks->count)
            run->world_size = maybe_greater(run->world_size, world_size);
        if (run->processes.count == 1 && !process.converted &&
            trace->health.bytes < SMALL_TRACE_BYTES)
            run->first_reading = trace;
        else
            trace_close(trace);
        if (!ranks->count || (process.rank.known && spans_contain(ranks, process.rank.value)))
            run->processes.items[kept++] = process;
    }
    if (!kept)
        fail("--ranks selects none of the processes of run %s, which has %zu", run->id.data,
             run->processes.count);
    run->processes.count = kept;
    LIST_SORT(run->processes, by_rank);
}

// Beside others, an empty file still tells of a process, which may have been killed at once.
static void refuse_empty(const struct run *run) {
    for (size_t i = 0; i < run->processes.count; i++)
        for (size_t at = 0; at < run->processes.items[i].segment_count; at++)
            if (run->processes.items[i].segments[at].size_bytes)
                return;
    fail("%s is empty: its job was killed before it wrote anything, or the disk was full",
         run->processes.items[0].segments->path);
}

// A path that exists is taken as it is, even with an @ in it.
static const char *split_run_id(char *path, struct stat *status) {
    if (stat(path, status) == 0)
        return NULL;
    int cause = errno;
    char *at = strrchr(path, '@');
    if (at) {
        *at = '\0';
        if (stat(*path ? path : default_path, status) == 0)
            return at + 1;
        *at = '@';
    }
    fail("cannot read %s: %s%s", path, strerror(cause),
         cause == ENOENT ? "; name a trace or its folder, or record one with `gpushim run -- CMD`"
                         : "");
}

static void take_native(struct run *run, const char *path, const char *id) {
    list_processes(run);
    if (!run->processes.count)
        fail("%s holds no readable .gpushim file, which a process writes once it uses CUDA, nor "
             "another tool's trace; subfolders are not searched",
             path);
    keep_run(run, path, id);
    refuse_empty(run);
}

static void take_converted(struct run *run, const char *path, const char *id) {
    if (id)
        fail("%s holds other tools' traces, which have no run ids; leave out @%s", path, id);
    for (size_t i = 0; i < run->converted.count; i++)
        *LIST_ADD(run->processes) =
            (struct process){.converted = &run->converted.items[i], .run = run->id};
}

// In a folder, our own traces hide all others, which may well be their exports.
void run_find(struct run *run, const char *given, const struct spans *ranks,
              run_importer *importer) {
    *run = (struct run){0};
    char *copy = heap_printf("%s", given ? given : default_path);
    struct stat status;
    const char *id = split_run_id(copy, &status), *path = *copy ? copy : default_path;
    bool is_folder = S_ISDIR(status.st_mode);
    if (is_folder)
        run->unreadable_files = segments_of_folder(path, &run->segments);
    else if (!segments_file_is_foreign(path))
        segments_of_file(path, &run->segments);
    else if (!importer)
        fail("%s is not a gpushim trace, so there is no job behind it to reach", path);
    if (importer && !run->segments.count)
        importer(run, path, ranks);
    (run->converted.count ? take_converted : take_native)(run, path, id);
    keep_ranks(run, ranks, is_folder);
    free(copy);
}

void run_free(struct run *run) {
    if (run->first_reading)
        trace_close(run->first_reading);
    if (run->converted.count)
        close(run->converted.items[0].fd);
    for (size_t i = 0; i < run->converted.count; i++)
        free(run->converted.items[i].path);
    free(run->converted.items);
    free(run->processes.items);
    segments_free(&run->segments);
    dictionary_free(&run->ids);
}

struct trace *run_open(const struct run *run, size_t process) {
    const struct process *chosen = &run->processes.items[process];
    struct trace *trace = chosen->converted
                              ? native_open_converted(chosen->converted)
                              : native_open(chosen->segments, chosen->segment_count, NATIVE_WHOLE);
    trace->catalog.skew = chosen->skew;
    return trace;
}

struct trace *run_reuse(struct run *run, size_t process) {
    struct trace *trace = run->first_reading;
    if (!trace)
        return run_open(run, process);
    run->first_reading = NULL;
    trace->catalog.skew = run->processes.items[process].skew;
    return trace;
}

bool path_leads_to(const char *path, const struct stat *file) {
    struct stat status;
    return stat(path, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

bool run_reads(const struct run *run, const char *path) {
    struct stat file;
    bool found = false;
    if (stat(path, &file) != 0)
        return false;
    for (size_t i = 0; i < run->segments.count; i++)
        found |= path_leads_to(run->segments.items[i].path, &file);
    for (size_t i = 0; i < run->converted.count; i++)
        found |= path_leads_to(run->converted.items[i].path, &file);
    return found;
}
