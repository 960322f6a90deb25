#include "trace/cli/commands.h"
#include "trace/cli/reading.h"
#include "trace/export/chrome.h"
#include "trace/export/output.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

static const struct format {
    const char *name, *suffix; // the suffix of files that we name
    void (*write)(FILE *out, const struct export_request *request);
} formats[] = {
    {"chrome", ".trace.json.gz", chrome_write},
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

static void refuse_input(const struct run *run, const char *path) {
    struct stat target, input;
    if (stat(path, &target) != 0)
        return;
    for (size_t i = 0; i < run->segments.count; i++)
        if (stat(run->segments.items[i].path, &input) == 0 && input.st_dev == target.st_dev &&
            input.st_ino == target.st_ino)
            fail("%s is a trace being read; give -o another name", path);
}

static void write_file(const struct format *format, const struct export_request *request,
                       const char *path) {
    refuse_input(request->run, path);
    FILE *out = output_open(path);
    format->write(out, request);
    output_finish(out);
    struct stat status;
    if (strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
        char *printable = text_printable(text_of(path));
        printf("wrote %s\n", printable);
        free(printable);
    }
}

// The parts of the name come from a file, so they must not be able to leave the folder.
static char *path_in(const char *folder, const struct format *format,
                     const struct export_request *request) {
    struct trace *trace = run_open(request->run, request->first);
    const char *prefix = trace->catalog.settings.prefix;
    char *rank =
        trace->rank.known ? heap_printf("%" PRIu64, trace->rank.value) : heap_printf("unknown");
    char *name =
        heap_printf("%s%s%.128s-TP-%s", prefix, *prefix ? "-" : "", request->run->id.data, rank);
    trace_close(trace);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("._-+", *at))
            *at = '_';
    char *path = heap_printf("%s%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name,
                             format->suffix);
    free(name);
    free(rank);
    return path;
}

static bool same_rank(const struct process *a, const struct process *b) {
    return a->rank.known == b->rank.known && a->rank.value == b->rank.value;
}

// Processes that share a rank share its file.
static void write_folder(const struct format *format, struct export_request request,
                         const char *folder) {
    const struct process *processes = request.run->processes.items;
    size_t total = request.count;
    output_make_folder(folder);
    for (; request.first < total; request.first += request.count) {
        request.count = 1;
        while (request.first + request.count < total &&
               same_rank(&processes[request.first], &processes[request.first + request.count]))
            request.count++;
        char *path = path_in(folder, format, &request);
        write_file(format, &request, path);
        free(path);
    }
}

static bool is_folder(const char *path) {
    struct stat status;
    return path[strlen(path) - 1] == '/' || (stat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

int command_export(const struct options *options) {
    const struct format *format = format_named(options->export_format);
    const char *path = options->export_path;
    if (!path || !*path)
        fail("export needs -o OUT: a file such as trace.json.gz, or a folder ending in /");
    struct reading reading;
    reading_start(&reading, options);
    struct export_request request = {.run = &reading.run,
                                     .count = reading.run.processes.count,
                                     .filter = &options->filter,
                                     .base_wall_ns = export_base_wall_ns(&reading.run),
                                     .notes = &reading.notes};
    if (is_folder(path))
        write_folder(format, request, path);
    else
        write_file(format, &request, path);
    sheet_warn(&reading.notes, reading.run.processes.count);
    reading_stop(&reading);
    return STATUS_DONE;
}
