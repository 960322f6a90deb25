#include "trace/import/nsight_report.h"

#include <string.h>
#include <unistd.h>

static bool recognises(struct text head) {
    static const char magic[] = "NVIDIA Tegra Profiler Report";
    return head.size >= strlen(magic) && memcmp(head.data, magic, strlen(magic)) == 0;
}

// A new string, to stand between a shell's single quotes.
static char *escaped(const char *path) {
    char *copy = heap_zeroed(strlen(path) + 1, strlen("'\\''")), *end = copy;
    for (; *path; path++)
        if (*path == '\'')
            end = stpcpy(end, "'\\''");
        else
            *end++ = *path;
    return copy;
}

static bool has_export(const char *path) {
    const char *ending = strrchr(path, '.');
    char *beside = heap_printf("%.*s.sqlite", (int)(ending ? ending - path : 0), path);
    bool found = ending && access(beside, F_OK) == 0;
    free(beside);
    return found;
}

// A folder that also holds its export lacks nothing.
static bool refuse(struct import *import, struct input *input) {
    (void)input;
    char *path = escaped(import_path(import));
    (has_export(import_path(import)) ? import_disown : import_refuse)(
        import,
        "it is a report of Nsight Systems, whose format is closed; convert it with "
        "`nsys export --type sqlite '%s'` and name the .sqlite file",
        path);
    free(path);
    return false;
}

const struct import_format nsight_report_format = {recognises, refuse};
