// Each setting's row and parser.
#include "trace/common/scan.h"
#include "trace/common/settings.h"
#include "trace/common/stages.h"
#include "trace/common/units.h"

#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { LEAST_SIZE_BYTES = 64 << 10, LEAST_PERIOD_NS = 1000000 };
enum { RECORDS_DEFAULT = RECORDS_GPU | RECORDS_API | RECORDS_MEMORY | RECORDS_NVTX | RECORDS_NCCL };

// A word that ends in `:` takes a glob.
struct choice {
    const char *word;
    int value;
};

static const char not_a_choice[] = "that is none of the choices";

static const char *copy_text(const char *value, char *out, size_t capacity) {
    size_t size_bytes = strlen(value) + 1;
    if (size_bytes > capacity)
        return "that is too long";
    memcpy(out, value, size_bytes);
    return NULL;
}

static const char *copy_name_part(const char *value, char out[SETTING_WORD_BYTES]) {
    value = scan_past_spaces(value);
    size_t length = 0;
    while (scan_is_letter(value[length]) || scan_is_digit(value[length]) ||
           (value[length] && strchr("._-", value[length])))
        length++;
    if (!scan_at_end(value + length))
        return "it has a character that is not safe in a file name";
    if (value[0] == '.' || value[0] == '-')
        return "a file name must not start with . or -";
    if (length >= SETTING_WORD_BYTES)
        return "that is too long";
    memcpy(out, value, length);
    out[length] = '\0';
    return NULL;
}

// `glob` has SETTING_GLOB_BYTES, and may be NULL if no choice takes one.
static const char *choose(const char *value, const struct choice *choices, size_t count,
                          int *chosen, char *glob) {
    for (const struct choice *choice = choices; choice < choices + count; choice++) {
        const char *rest = value;
        bool takes_glob = strchr(choice->word, ':') != NULL;
        if (!scan_word(&rest, choice->word) || !(takes_glob || scan_at_end(rest)))
            continue;
        if (takes_glob && scan_at_end(rest))
            return "a glob must follow the colon";
        *chosen = choice->value;
        return glob ? copy_text(takes_glob ? rest : "", glob, SETTING_GLOB_BYTES) : NULL;
    }
    return not_a_choice;
}

static const char *parse_size(const char *value, uint64_t *out_bytes) {
    uint64_t size_bytes;
    const char *problem = units_parse_size(value, &size_bytes);
    if (problem)
        return problem;
    if (size_bytes < LEAST_SIZE_BYTES)
        return "that is less than 64k";
    *out_bytes = size_bytes;
    return NULL;
}

static const char *parse_period(const char *value, uint64_t *out_ns) {
    uint64_t period_ns;
    const char *problem = units_parse_time(value, &period_ns);
    if (problem)
        return problem;
    if (period_ns < LEAST_PERIOD_NS)
        return "that is less than 1ms";
    *out_ns = period_ns;
    return NULL;
}

static const char *parse_dir(const char *value, struct settings *settings) {
    return copy_text(value, settings->dir, sizeof settings->dir);
}

static const char *parse_prefix(const char *value, struct settings *settings) {
    return copy_name_part(value, settings->prefix);
}

static const char *parse_run_id(const char *value, struct settings *settings) {
    return copy_name_part(value, settings->run_id);
}

static const char *parse_ranks(const char *value, struct settings *settings) {
    static const struct choice choices[] = {{"all", RANKS_ALL}, {"local0", RANKS_LOCAL0}};
    int choice = RANKS_LISTED;
    const char *problem = scan_is_letter(*scan_past_spaces(value))
                              ? choose(value, choices, COUNT(choices), &choice, NULL)
                              : spans_parse(value, SPAN_COUNTS, &settings->ranks);
    if (!problem)
        settings->rank_choice = (enum rank_choice)choice;
    return problem;
}

static const char *parse_capture(const char *value, struct settings *settings) {
    static const struct choice choices[] = {
        {"auto", CAPTURE_AUTO},    {"all", CAPTURE_ALL},     {"profiler-api", CAPTURE_PROFILER_API},
        {"range:", CAPTURE_RANGE}, {"watch", CAPTURE_WATCH}, {"off", CAPTURE_OFF},
    };
    int choice;
    const char *problem = choose(value, choices, COUNT(choices), &choice, settings->capture_glob);
    if (!problem)
        settings->capture = (enum capture_mode)choice;
    return problem;
}

static const char *parse_steps(const char *value, struct settings *settings) {
    return spans_parse(value, SPAN_COUNTS, &settings->steps);
}

static const char *parse_time(const char *value, struct settings *settings) {
    return spans_parse(value, SPAN_TIMES, &settings->time);
}

static const char *parse_step_on(const char *value, struct settings *settings) {
    static const struct choice choices[] = {
        {"auto", STEP_ON_AUTO},           {"nvtx:", STEP_ON_NVTX}, {"kernel:", STEP_ON_KERNEL},
        {"graph", STEP_ON_GRAPH},         {"sync", STEP_ON_SYNC},  {"api", STEP_ON_API},
        {"optimizer", STEP_ON_OPTIMIZER},
    };
    int choice;
    const char *problem = choose(value, choices, COUNT(choices), &choice, settings->step_glob);
    if (!problem)
        settings->step_on = (enum step_rule)choice;
    return problem;
}

static const char *parse_stages(const char *value, struct settings *settings) {
    return stages_parse_windows(value, settings->stages);
}

static const char *parse_stage_on(const char *value, struct settings *settings) {
    return stages_parse_rules(value, settings->stage_on);
}

static const char *parse_deadline(const char *value, struct settings *settings) {
    return parse_period(value, &settings->deadline_ns);
}

// A factor in hundredths. Further digits are dropped.
static const char *scan_percent(const char **text, uint64_t *percent) {
    enum { MOST_FACTOR = 1000000 };
    const char *at = scan_past_spaces(*text);
    if (!scan_is_digit(*at))
        return "a number is missing";
    for (*percent = 0; scan_is_digit(*at); at++) {
        *percent = *percent * 10 + (uint64_t)(*at - '0') * 100;
        if (*percent / 100 > MOST_FACTOR)
            return "the number is too large";
    }
    if (*at == '.')
        for (uint64_t worth = 10; scan_is_digit(*++at); worth /= 10)
            *percent += worth * (uint64_t)(*at - '0');
    *text = at;
    return NULL;
}

static const char *parse_hang(const char *value, struct settings *settings) {
    if (!scan_equals(value, "off"))
        return parse_period(value, &settings->hang_ns);
    settings->hang_ns = 0;
    return NULL;
}

static const char *parse_slow_step(const char *value, struct settings *settings) {
    uint64_t percent = 0;
    if (!scan_equals(value, "off")) {
        const char *problem = scan_percent(&value, &percent);
        if (problem)
            return problem;
        if (!scan_equals(value, "x"))
            return "an x must follow the number";
        if (percent <= 100)
            return "that is less than 1.01x";
    }
    settings->slow_step_percent = percent;
    return NULL;
}

static const char *parse_drive(const char *value, struct settings *settings) {
    static const struct choice choices[] = {{"0", false}, {"1", true}};
    int choice;
    const char *problem = choose(value, choices, COUNT(choices), &choice, NULL);
    if (!problem)
        settings->drive = choice;
    return problem;
}

static const char *parse_then(const char *value, struct settings *settings) {
    return copy_text(value, settings->then, sizeof settings->then);
}

static const char *parse_export(const char *value, struct settings *settings) {
    unsigned exports = 0;
    do {
        if (scan_word(&value, "chrome"))
            exports |= EXPORTS_CHROME;
        else if (scan_word(&value, "snapshot"))
            exports |= EXPORTS_SNAPSHOT;
        else if (scan_word(&value, "html"))
            exports |= EXPORTS_HTML;
        else
            return not_a_choice;
    } while (scan_word(&value, ","));
    if (!scan_at_end(value))
        return not_a_choice;
    settings->exports = exports;
    return NULL;
}

static const char *scan_record_item(const char **text, unsigned *record) {
    static const struct choice choices[] = {
        {"gpu", RECORDS_GPU},   {"api", RECORDS_API},       {"memory", RECORDS_MEMORY},
        {"nvtx", RECORDS_NVTX}, {"nccl", RECORDS_NCCL},     {"stacks", RECORDS_STACKS},
        {"ops", RECORDS_OPS},   {"shapes", RECORDS_SHAPES},
    };
    bool removes = !scan_word(text, "+") && scan_word(text, "-");
    for (const struct choice *choice = choices; choice < choices + COUNT(choices); choice++) {
        if (!scan_word(text, choice->word))
            continue;
        *record = removes ? *record & ~(unsigned)choice->value : *record | (unsigned)choice->value;
        return NULL;
    }
    return not_a_choice;
}

const char *settings_parse_record(const char *value, unsigned *result) {
    char first = *scan_past_spaces(value);
    unsigned record = first == '+' || first == '-' ? RECORDS_DEFAULT : 0;
    do {
        const char *problem = scan_record_item(&value, &record);
        if (problem)
            return problem;
    } while (scan_word(&value, ","));
    if (!scan_at_end(value))
        return not_a_choice;
    *result = record & RECORDS_SHAPES ? record | RECORDS_OPS : record;
    return NULL;
}

static const char *parse_record(const char *value, struct settings *settings) {
    return settings_parse_record(value, &settings->record);
}

static const char *parse_parallel(const char *value, struct settings *settings) {
    return place_parse(value, &settings->place);
}

static const char *parse_buffer(const char *value, struct settings *settings) {
    return parse_size(value, &settings->buffer_bytes);
}

static const char *parse_max_size(const char *value, struct settings *settings) {
    return parse_size(value, &settings->max_size_bytes);
}

static const char *parse_flush(const char *value, struct settings *settings) {
    return parse_period(value, &settings->flush_ns);
}

static const char *parse_sample(const char *value, struct settings *settings) {
    return parse_period(value, &settings->sample_ns);
}

static const char *parse_log(const char *value, struct settings *settings) {
    static const struct choice choices[] = {
        {"quiet", LOG_QUIET}, {"warn", LOG_WARN}, {"info", LOG_INFO}, {"debug", LOG_DEBUG}};
    int choice;
    const char *problem = choose(value, choices, COUNT(choices), &choice, NULL);
    if (!problem)
        settings->log = (enum log_level)choice;
    return problem;
}

static const char *parse_cupti(const char *value, struct settings *settings) {
    return copy_text(value, settings->cupti, sizeof settings->cupti);
}

#define PATH_FORM "a path of at most 4095 bytes"
#define NAME_FORM "at most 64 letters, digits, dots, dashes and underscores"
#define SIZE_FORM "a size of at least 64k, such as 512k, 64M or 1.5GiB"
#define PERIOD_FORM "a time of at least 1ms, such as 50ms, 2s or 1m"

static const struct setting table[] = {
    {"GPUSHIM_DIR", "--dir", "gpushim-out", PATH_FORM, "the output folder", parse_dir},
    {"GPUSHIM_PREFIX", "--prefix", "", NAME_FORM, "the first part of file names", parse_prefix},
    {"GPUSHIM_RUN_ID", "--run-id", "", NAME_FORM, "the id that the ranks of one launch share",
     parse_run_id},
    {"GPUSHIM_RANKS", "--ranks", "all", "all, local0 or a list such as 0,4-7",
     "the ranks that trace; the others only watch", parse_ranks},
    {"GPUSHIM_CAPTURE", "--capture", "auto", "auto, all, profiler-api, range:GLOB, watch or off",
     "when to trace; watch by default once steps, stages or times are given", parse_capture},
    {"GPUSHIM_STEPS", "--steps", "", "10-14, 10+5, 10+5/1000, 7, 100-, +5 or a list of these",
     "the steps to trace, counted from 0", parse_steps},
    {"GPUSHIM_TIME", "--time", "", "30s+5s, 30s-35s, 1m+2s/10m, 1h-, +5s or a list of these",
     "the times to trace, counted from the start of CUDA", parse_time},
    {"GPUSHIM_STAGES", "--stages", "", "prefill:3, decode:20, decode:50+20 or a list of these",
     "how many steps of each stage to trace", parse_stages},
    {"GPUSHIM_DEADLINE", "--deadline", "60s", PERIOD_FORM,
     "how long an open step or stage window waits for its next step", parse_deadline},
    {"GPUSHIM_STEP_ON", "--step-on", "auto",
     "auto, api, optimizer, nvtx:GLOB, kernel:GLOB, graph or sync", "what ends a step",
     parse_step_on},
    {"GPUSHIM_STAGE_ON", "--stage-on", "auto",
     "auto, or rules such as prefill=nvtx:GLOB;decode=graph, each with nvtx:GLOB, kernel:GLOB or "
     "graph",
     "what tells a step's stage", parse_stage_on},
    {"GPUSHIM_SLOW_STEP", "--slow-step", "off", "off, or a factor such as 2x or 1.5x",
     "how much slower than the recent median a step must be to open a window", parse_slow_step},
    {"GPUSHIM_HANG", "--hang", "60s", "off, or " PERIOD_FORM,
     "how long without progress before each thread's state is written", parse_hang},
    {"GPUSHIM_RECORD", "--record", "gpu,api,memory,nvtx,nccl",
     "a list of gpu, api, memory, nvtx, nccl, stacks, ops and shapes, or changes such as "
     "+ops,-memory",
     "what to record", parse_record},
    {"GPUSHIM_DRIVE", "--drive", "0", "0 or 1",
     "whether windows start and stop an outside profiler instead of using CUPTI", parse_drive},
    {"GPUSHIM_BUFFER", "--buffer", "16M", SIZE_FORM,
     "the memory for records that wait to be written", parse_buffer},
    {"GPUSHIM_MAX_SIZE", "--max-size", "2G", SIZE_FORM,
     "the most that a process keeps on disk; the oldest segment goes first", parse_max_size},
    {"GPUSHIM_FLUSH", "--flush", "500ms", PERIOD_FORM, "the longest delay to the file",
     parse_flush},
    {"GPUSHIM_SAMPLE", "--sample", "50ms", PERIOD_FORM, "the period of memory samples",
     parse_sample},
    {"GPUSHIM_THEN", "--then", "", "a shell command of at most 4095 bytes",
     "a command to run when a window is in the file, whose path is in GPUSHIM_FILE", parse_then},
    {"GPUSHIM_EXPORT", "--export", "", "a list of chrome, snapshot and html",
     "what to write beside the trace, after each window and at exit", parse_export},
    {"GPUSHIM_PARALLEL", "--parallel", "", "a list such as tp=1,dp=0,pp=2,ep=1",
     "this process's place, where it cannot be learned", parse_parallel},
    {"GPUSHIM_LOG", "--log", "info", "quiet, warn, info or debug",
     "how much to say on standard error", parse_log},
    {"GPUSHIM_CUPTI", "--cupti", "", PATH_FORM, "the CUPTI library to load, instead of searching",
     parse_cupti},
};

const struct setting *settings_table(size_t *count) {
    *count = COUNT(table);
    return table;
}
