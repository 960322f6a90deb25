// The command line: one table of options, of which each command takes some. Main thread.
#ifndef GPUSHIM_CLI_OPTIONS_H
#define GPUSHIM_CLI_OPTIONS_H

#include "trace/export/render/sheet.h"

enum {
    TAKES_PATH = 1, // and --ranks
    TAKES_FILTERS = 2,
    TAKES_SHEET = 4,
    TAKES_TOP = 8,
    TAKES_EXPORT = 16,
    TAKES_JOB = 32, // settings, then the job
    TAKES_START = 64,
    TAKES_DETECT = 128,
    TAKES_BY = 256, // the command knows the words, and its details list them
    TAKES_KERNELS = 1 << 12,
    TAKES_TREE = 1 << 13,
    TAKES_SKIP = 1 << 20,
    TAKES_BREAKDOWN = 1 << 21,
    TAKES_STATUS = 1 << 16,
    TAKES_LIVE = 1 << 17,
    TAKES_HANG = 1 << 25,
    TAKES_HTML = 1 << 29,
    TAKES_SWEEP = 1 << 28,
    TAKES_DIFF = 1 << 27, // and a second PATH
};

// As typed, or NULL.
struct start_options {
    const char *steps, *stages, *time, *record, *label;
    bool wait;
};

struct diff_options {
    const char *second_path;
    const char *steps[2]; // as typed, or NULL
    struct spans step_spans[2];
    struct maybe warm_up;
    bool gated;
    double limit; // as a share
};

enum { SETS_LIMIT = 64 };

struct sweep_options {
    const char *sets[SETS_LIMIT]; // as typed
    size_t set_count;
    uint64_t devices, timeout_ns; // 0 if not given
};

struct timeline_options {
    const char *only, *into; // as typed, or NULL
    uint64_t limit_bytes;    // 0 if not given
};

struct live_options {
    uint64_t interval_ns; // 0 if not given
    bool once, prometheus;
};

struct options {
    const char *path;
    struct filter filter;
    enum sheet_format sheet_format;
    uint64_t top;
    bool top_given;
    const char *by; // as typed, or NULL
    const char *match, *outside, *per;
    uint64_t period, depth; // 0 if not given
    bool one, copies, estimate, self;
    bool detect, no_phases;
    bool files_only;
    const char *export_format, *export_path, *python, *run_id;
    const char *measure, *at; // as typed, or NULL
    struct live_options live;
    struct timeline_options timeline;
    struct start_options start;
    struct diff_options diff;
    struct sweep_options sweep;
    bool dry_run, fresh, retry;
    char **job;
    const char *html_path;

    // For a command that another one calls: in place of `path`, and of standard output.
    const struct run *run;
    FILE *sink;
};

struct command {
    const char *name, *arguments, *summary, *details;
    unsigned takes;
    int (*act)(const struct options *options);
};

// `arguments` follow the command's name. Flags that are settings go into the environment. It fails
// on wrong use, and returns false after printing the help that was asked for.
bool options_parse(const struct command *command, char **arguments, struct options *options);
void options_help(const struct command *command);

// Which of `words` were given to --by, as their indexes, in order. Returns how many: at most
// `most`, and 0 without --by. It fails on anything else, naming the words.
size_t options_by(const struct options *options, const char *const *words, size_t word_count,
                  size_t *chosen, size_t most);

// The same for any flag. `given` is NULL without it.
size_t options_words(const char *flag, const char *given, const char *const *words,
                     size_t word_count, size_t *chosen, size_t most);

#endif
