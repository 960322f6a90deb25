// The settings: one table that gives each its variable, flag, default, help and parser. Shared by
// the shim and the command. No I/O, allocation or globals; any thread.
#ifndef GPUSHIM_COMMON_SETTINGS_H
#define GPUSHIM_COMMON_SETTINGS_H

#include "trace/common/place.h"
#include "trace/common/spans.h"
#include "trace/common/step_event.h"

enum { SETTING_PATH_BYTES = 4096, SETTING_WORD_BYTES = 65, SETTING_GLOB_BYTES = 512 };

enum capture_mode {
    CAPTURE_AUTO,
    CAPTURE_ALL,
    CAPTURE_PROFILER_API,
    CAPTURE_RANGE,
    CAPTURE_WATCH,
    CAPTURE_OFF,
};

enum step_rule {
    STEP_ON_AUTO,
    STEP_ON_NVTX,
    STEP_ON_KERNEL,
    STEP_ON_GRAPH,
    STEP_ON_SYNC,
    STEP_ON_API,
    STEP_ON_OPTIMIZER
};

// What marks a step as being of one stage. STAGE_ON_AUTO leaves it to the evidence.
struct stage_rule {
    enum { STAGE_ON_AUTO, STAGE_ON_NVTX, STAGE_ON_KERNEL, STAGE_ON_GRAPH } kind;
    char glob[SETTING_GLOB_BYTES];
};

// `decode:50+20` skips 50 steps of that stage and then takes 20. A count of 0 asks for nothing.
struct stage_window {
    uint64_t skip, count;
};

enum { EXPORTS_CHROME = 1, EXPORTS_SNAPSHOT = 2, EXPORTS_HTML = 4 };
enum rank_choice { RANKS_ALL, RANKS_LOCAL0, RANKS_LISTED };
enum log_level { LOG_QUIET, LOG_WARN, LOG_INFO, LOG_DEBUG };
enum {
    RECORDS_GPU = 1,
    RECORDS_API = 2,
    RECORDS_MEMORY = 4,
    RECORDS_NVTX = 8,
    RECORDS_STACKS = 16,
    RECORDS_OPS = 32,
    RECORDS_SHAPES = 64,
    RECORDS_NCCL = 128,
};

struct settings {
    char dir[SETTING_PATH_BYTES];   // as given: the shim makes it absolute
    char cupti[SETTING_PATH_BYTES]; // empty: search
    char prefix[SETTING_WORD_BYTES], run_id[SETTING_WORD_BYTES];
    enum rank_choice rank_choice;
    struct spans ranks, steps, time;
    enum capture_mode capture;
    char capture_glob[SETTING_GLOB_BYTES];
    enum step_rule step_on;
    char step_glob[SETTING_GLOB_BYTES];
    unsigned record;
    uint64_t buffer_bytes, max_size_bytes, flush_ns, sample_ns;
    enum log_level log;
    struct stage_window stages[STAGE_LIMIT]; // for STAGE_PREFILL and STAGE_DECODE
    struct stage_rule stage_on[STAGE_LIMIT];
    uint64_t deadline_ns;
    uint64_t slow_step_percent; // `2x` is 200; 0 for off
    uint64_t hang_ns;           // 0 for off
    bool drive;
    char then[SETTING_PATH_BYTES];
    unsigned exports;
    struct grid_place place;
};

struct setting {
    const char *variable; // GPUSHIM_STEP_ON
    const char *flag;     // --step-on
    const char *fallback; // the default as a user would type it, or "" for none
    const char *form;     // the right form, for errors
    const char *help;
    // NULL on success, else what is wrong; a failure leaves `settings` as it was.
    const char *(*parse)(const char *value, struct settings *settings);
};

const struct setting *settings_table(size_t *count);

// `fatal` is true for a bad value, and false for an unknown name. The message is one line, safe
// for a terminal, with no prefix and no newline.
typedef void settings_complaint(void *context, bool fatal, const char *message);

// Fills `settings` from a NULL-ended list of NAME=VALUE, as in `environ`. After a bad value it
// returns false, that setting has its default, and the rest ask only for watching (or for `off`).
bool settings_load(struct settings *settings, char *const *environment,
                   settings_complaint *complain, void *context);

// Takes away every window that the settings ask for.
void settings_only_watch(struct settings *settings);

// A value of GPUSHIM_RECORD, as RECORDS_*. Returns as a setting's `parse` does.
const char *settings_parse_record(const char *value, unsigned *result);

// The value of `name` in such a list, or NULL if it is unset, empty or all spaces.
const char *settings_lookup(char *const *environment, const char *name);

#endif
