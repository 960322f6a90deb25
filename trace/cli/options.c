#include "trace/cli/options.h"

#include "trace/analysis/words.h"
#include "trace/common/units.h"
#include "trace/export/render/screen.h"

#include <errno.h>
#include <string.h>

enum { TOP_DEFAULT = 30, HELP_INDENT = 24 };

struct option {
    const char *flag, *letter;
    const char *value; // its name in the help, or NULL if it takes none
    unsigned group;
    const char *help;
    void (*take)(struct options *options, const char *value);
};

static void take_spans(const char *flag, const char *value, enum span_unit unit,
                       struct spans *spans) {
    if (spans->count)
        fail("%s is given twice; put commas between its parts instead", flag);
    const char *problem = spans_parse(value, unit, spans);
    if (problem || !spans->count)
        fail("%s '%s': %s; expected a list such as %s", flag, value,
             problem ? problem : "it is empty",
             unit == SPAN_TIMES ? "30s+5s, 1s-2s or 1m-" : "7, 10-14, 10+5 or 100-");
}

static void take_ranks(struct options *options, const char *value) {
    if (strcasecmp(value, "all") != 0)
        take_spans("--ranks", value, SPAN_COUNTS, &options->filter.ranks);
}

static void take_steps(struct options *options, const char *value) {
    take_spans("--steps", value, SPAN_COUNTS, &options->filter.steps);
}

static void take_windows(struct options *options, const char *value) {
    if (options->filter.window)
        fail("--window is given twice; put commas between its numbers instead");
    if (!*value)
        fail("--window '': expected a label, or a list of numbers such as 2 or 0-3");
    options->filter.window = value;
    spans_parse(value, SPAN_COUNTS, &options->filter.windows);
}

static void take_time(struct options *options, const char *value) {
    take_spans("--time", value, SPAN_TIMES, &options->filter.time);
}

static void take_stage(struct options *options, const char *value) {
    struct filter *filter = &options->filter;
    if (filter->by_stage)
        fail("--stage is given twice");
    for (filter->stage = STAGE_PREFILL; filter->stage < STAGE_LIMIT; filter->stage++) {
        filter->by_stage = strcasecmp(value, words_stage(filter->stage)) == 0;
        if (filter->by_stage)
            return;
    }
    fail("--stage '%s': expected prefill, decode or unknown", value);
}

static void take_sheet_format(struct options *options, enum sheet_format format) {
    if (options->sheet_format != SHEET_TEXT && options->sheet_format != format)
        fail("give --json or --csv, not both");
    options->sheet_format = format;
}

static void take_json(struct options *options, const char *value) {
    (void)value;
    take_sheet_format(options, SHEET_JSON);
}

static void take_csv(struct options *options, const char *value) {
    (void)value;
    take_sheet_format(options, SHEET_CSV);
}

static void take_top(struct options *options, const char *value) {
    options->top = strcasecmp(value, "all") == 0 ? SIZE_MAX : text_number(text_of(value)).value;
    options->top_given = true;
    if (!options->top)
        fail("--top '%s': expected a number from 1, or all", value);
}

static void take_by(struct options *options, const char *value) {
    if (options->by)
        fail("--by is given twice");
    options->by = value;
}

static _Noreturn void refuse_words(const char *flag, const char *given, const char *const *words,
                                   size_t count, size_t most) {
    char list[400] = "";
    for (size_t i = 0, at = 0; i < count && at < sizeof list; i++)
        at += (size_t)snprintf(list + at, sizeof list - at, "%s%s", i ? ", " : "", words[i]);
    fail("%s '%s': expected %s of %s", flag, given,
         most > 1 ? "one or more, with commas between," : "one", list);
}

static size_t index_of_word(const char *part, const char *const *words, size_t count) {
    part += strspn(part, " ");
    size_t index = 0, length = strcspn(part, ",");
    while (length && part[length - 1] == ' ')
        length--;
    while (index < count && (strncasecmp(part, words[index], length) != 0 || words[index][length]))
        index++;
    return index;
}

size_t options_words(const char *flag, const char *given, const char *const *words,
                     size_t word_count, size_t *chosen, size_t most) {
    size_t count = 0;
    for (const char *part = given; part; count++) {
        size_t index = index_of_word(part, words, word_count);
        for (size_t i = 0; i < count; i++)
            if (chosen[i] == index)
                fail("%s '%s' has %s twice", flag, given, words[index]);
        if (index == word_count || count == most)
            refuse_words(flag, given, words, word_count, most);
        chosen[count] = index;
        const char *comma = strchr(part, ',');
        part = comma ? comma + 1 : NULL;
    }
    return count;
}

size_t options_by(const struct options *options, const char *const *words, size_t word_count,
                  size_t *chosen, size_t most) {
    return options_words("--by", options->by, words, word_count, chosen, most);
}

static uint64_t count_of(const char *flag, const char *value, uint64_t least, uint64_t most) {
    struct maybe number = text_number(text_of(value));
    if (!number.known || number.value < least || number.value > most)
        fail("%s '%s': expected a number from %s to %s", flag, value, words_count(least).text,
             words_count(most).text);
    return number.value;
}

static void take_skip(struct options *options, const char *value) {
    options->filter.skip = count_of("--skip", value, 0, UINT32_MAX);
}

static void take_period(struct options *options, const char *value) {
    options->period = count_of("--period", value, 1, 100000);
}

static void take_depth(struct options *options, const char *value) {
    options->depth = count_of("--depth", value, 1, 100000);
}

static void take_outside(struct options *options, const char *value) {
    if (options->outside)
        fail("--outside is given twice");
    options->outside = value;
}

static void take_match(struct options *options, const char *value) {
    if (options->match)
        fail("--match is given twice");
    options->match = value;
}

static void take_per(struct options *options, const char *value) {
    options->per = value;
}

#define SWITCH_TAKER(name)                                                \
    static void take_##name(struct options *options, const char *value) { \
        (void)value;                                                      \
        options->name = true;                                             \
    }
SWITCH_TAKER(detect)
SWITCH_TAKER(one)
SWITCH_TAKER(copies)
SWITCH_TAKER(estimate)
SWITCH_TAKER(self)
SWITCH_TAKER(no_phases)
SWITCH_TAKER(dry_run)
SWITCH_TAKER(fresh)
SWITCH_TAKER(retry)

static void take_export_format(struct options *options, const char *value) {
    options->export_format = value;
}

static void take_measure(struct options *options, const char *value) {
    options->measure = value;
}

static void take_at(struct options *options, const char *value) {
    options->at = value;
}

static void take_export_path(struct options *options, const char *value) {
    options->export_path = value;
}

static void take_only(struct options *options, const char *value) {
    if (options->timeline.only)
        fail("--only is given twice; put commas between its words instead");
    options->timeline.only = value;
}

static void take_into(struct options *options, const char *value) {
    if (options->timeline.into)
        fail("--into is given twice");
    options->timeline.into = value;
}

static void take_max_size(struct options *options, const char *value) {
    if (units_parse_size(value, &options->timeline.limit_bytes) || !options->timeline.limit_bytes)
        fail("--max-size '%s': expected a size, such as 200M or 1.5GiB", value);
}

static void take_html(struct options *options, const char *value) {
    if (!*value)
        fail("--html '': expected the name of a file, such as report.html");
    options->html_path = value;
}

static void take_python(struct options *options, const char *value) {
    options->python = value;
}

static void take_run_id(struct options *options, const char *value) {
    if (!*value)
        fail("--run-id is empty");
    options->run_id = value;
}

#define START_TAKER(name)                                                       \
    static void take_start_##name(struct options *options, const char *value) { \
        if (options->start.name)                                                \
            fail("--" #name " is given twice");                                 \
        options->start.name = value;                                            \
    }
START_TAKER(steps)
START_TAKER(stages)
START_TAKER(time)
START_TAKER(record)
START_TAKER(label)

static void take_files(struct options *options, const char *value) {
    (void)value;
    options->files_only = true;
}

static void take_wait(struct options *options, const char *value) {
    (void)value;
    options->start.wait = true;
}

static void take_once(struct options *options, const char *value) {
    (void)value;
    options->live.once = true;
}

static void take_prometheus(struct options *options, const char *value) {
    (void)value;
    options->live.prometheus = true;
}

static void take_interval(struct options *options, const char *value) {
    if (units_parse_time(value, &options->live.interval_ns) ||
        options->live.interval_ns < SECOND_NS / 10)
        fail("--interval '%s': expected a time from 100ms, such as 5s or 1m", value);
}

static void take_steps_a(struct options *options, const char *value) {
    take_spans("--steps-a", value, SPAN_COUNTS, &options->diff.step_spans[0]);
    options->diff.steps[0] = value;
}

static void take_steps_b(struct options *options, const char *value) {
    take_spans("--steps-b", value, SPAN_COUNTS, &options->diff.step_spans[1]);
    options->diff.steps[1] = value;
}

static void take_warm_up(struct options *options, const char *value) {
    options->diff.warm_up = known(count_of("--warm-up", value, 0, UINT32_MAX));
}

// A bare number could be a share or a percentage.
static void take_fail_over(struct options *options, const char *value) {
    char *end;
    double percent = strtod(value, &end);
    if (options->diff.gated)
        fail("--fail-over is given twice");
    if (end == value || end > value + strspn(value, " +0123456789.") || percent > 1e6 ||
        strcmp(end + strspn(end, " "), "%") != 0)
        fail("--fail-over '%s': expected a percentage, such as 5%% or 0.5%%", value);
    options->diff.gated = true;
    options->diff.limit = percent / 100;
}

static void take_set(struct options *options, const char *value) {
    if (options->sweep.set_count == SETS_LIMIT)
        fail("--set is given more than %d times", SETS_LIMIT);
    options->sweep.sets[options->sweep.set_count++] = value;
}

static void take_devices(struct options *options, const char *value) {
    if (options->sweep.devices)
        fail("--tensor-parallel is given twice");
    options->sweep.devices = count_of("--tensor-parallel", value, 1, UINT32_MAX);
}

static void take_timeout(struct options *options, const char *value) {
    if (units_parse_time(value, &options->sweep.timeout_ns) || !options->sweep.timeout_ns)
        fail("--timeout '%s': expected a time, such as 90s or 10m", value);
}

static const struct option table[] = {
    {"--set", NULL, "NAME=A,B", TAKES_SWEEP,
     "try each of these values, with each of every other --set; \\, is a comma in a value",
     take_set},
    {"--tensor-parallel", NULL, "N", TAKES_SWEEP,
     "try each layout of N devices, in TP_MODE, TP_SIZE, TP_DEPTH, TP_BATCH_DIV and TP_HIDDEN_DIV",
     take_devices},
    {"--dry-run", NULL, NULL, TAKES_SWEEP, "only list the configurations; CMD may be left out",
     take_dry_run},
    {"--timeout", NULL, "TIME", TAKES_SWEEP, "end a configuration that runs for longer (none)",
     take_timeout},
    {"--per", NULL, "NAME", TAKES_SWEEP,
     "rank by step time divided by this variable, such as the batch size", take_per},
    {"--retry", NULL, NULL, TAKES_SWEEP, "run again those that gave no figures", take_retry},
    {"--fresh", NULL, NULL, TAKES_SWEEP, "run all again, in place of earlier results", take_fresh},
    {"--format", "-f", "FORMAT", TAKES_EXPORT,
     "chrome, perfetto, snapshot, pprof, folded, sqlite, rpd or parquet", take_export_format},
    {"--output", "-o", "OUT", TAKES_EXPORT,
     "a file for all ranks, gzipped if it ends in .gz; a folder, ending in /, for a file a rank "
     "and stage; "
     "or - for standard output",
     take_export_path},
    {"--only", NULL, "LIST", TAKES_EXPORT,
     "for chrome and perfetto: just these of gpu, calls, ranges, operators, modules, steps, "
     "collectives, memory, sensors",
     take_only},
    {"--max-size", NULL, "SIZE", TAKES_EXPORT,
     "for chrome and perfetto: keep the last whole steps that fit in this, before any packing",
     take_max_size},
    {"--into", NULL, "FILE", TAKES_EXPORT,
     "for chrome: add the events to a copy of this Chrome trace, on its clock", take_into},
    {"--measure", NULL, "WORD", TAKES_EXPORT,
     "for pprof and folded: GPU time; or bytes copied, allocated or held (time)", take_measure},
    {"--at", NULL, "WORD", TAKES_EXPORT,
     "for snapshot and --measure held: end, of the last window; peak; or oom, when memory ran out",
     take_at},
    {"--python", NULL, "PATH", TAKES_EXPORT, "for parquet: a Python that has pyarrow (python3)",
     take_python},
    {"--run-id", NULL, "ID", TAKES_EXPORT, "for parquet: what to call the run (its own id)",
     take_run_id},
    {"--ranks", NULL, "LIST", TAKES_PATH, "only these ranks: 0,4-7", take_ranks},
    {"--steps", NULL, "LIST", TAKES_FILTERS,
     "only these steps, counted from 0: 7, 10-14, 10+5, 10+5/1000, 100-", take_steps},
    {"--window", NULL, "LIST", TAKES_FILTERS,
     "only these windows, by their numbers in `report --json`; or those with one label",
     take_windows},
    {"--time", NULL, "LIST", TAKES_FILTERS, "only this time since CUDA started: 30s+5s, 1s-2s, 1m-",
     take_time},
    {"--stage", NULL, "NAME", TAKES_FILTERS | TAKES_SWEEP,
     "only the steps of this stage: prefill, decode or unknown", take_stage},
    {"--steps", NULL, "LIST", TAKES_START,
     "trace these steps: +5 for the next five, or 2000-2004, 2000+5/1000", take_start_steps},
    {"--stages", NULL, "LIST", TAKES_START,
     "trace so many steps of each stage: prefill:3,decode:20", take_start_stages},
    {"--time", NULL, "LIST", TAKES_START,
     "trace this time: +5s from now, or 2h+5s since CUDA started", take_start_time},
    {"--record", NULL, "LIST", TAKES_START,
     "what to record, as in GPUSHIM_RECORD (the job's own setting)", take_start_record},
    {"--label", NULL, "NAME", TAKES_START, "a name for the window", take_start_label},
    {"--wait", NULL, NULL, TAKES_START, "wait until the window is saved, and print the files",
     take_wait},
    {"--prometheus", NULL, NULL, TAKES_STATUS, "print Prometheus's text format", take_prometheus},
    {"--output", "-o", "FILE", TAKES_STATUS,
     "with --prometheus: replace this file, all at once, instead", take_export_path},
    {"--interval", NULL, "TIME", TAKES_LIVE,
     "the pause between rounds (2s, or a second for each 200 processes)", take_interval},
    {"--once", NULL, NULL, TAKES_LIVE, "print one screen, as when piped", take_once},
    {"--files", NULL, NULL, TAKES_HANG, "go by the files alone, without asking the job",
     take_files},
    {"--detect", NULL, NULL, TAKES_DETECT, "find the steps afresh, in the traced calls",
     take_detect},
    {"--by", NULL, "WORD", TAKES_BY, "what to group by", take_by},
    {"--skip", NULL, "N", TAKES_KERNELS | TAKES_TREE | TAKES_SKIP,
     "leave out the first N traced steps, and all before them", take_skip},
    {"--match", NULL, "TEXT", TAKES_KERNELS,
     "only names that contain this, with percentiles, launch shape and occupancy", take_match},
    {"--one", NULL, NULL, TAKES_KERNELS,
     "fail unless just one name matches, or one is TEXT exactly", take_one},
    {"--outside", NULL, "SCOPE", TAKES_KERNELS,
     "leave out what was launched in a scope of this name, as `tree` shows it", take_outside},
    {"--period", NULL, "N", TAKES_KERNELS,
     "split a kernel that runs N times an iteration into N rows", take_period},
    {"--copies", NULL, NULL, TAKES_KERNELS, "copies and memsets in place of kernels", take_copies},
    {"--estimate", NULL, NULL, TAKES_KERNELS,
     "estimate the totals of all steps from those that were traced", take_estimate},
    {"--match", NULL, "TEXT", TAKES_TREE,
     "show only the scopes whose names contain this, and what is around and in them", take_match},
    {"--per", NULL, "WORD", TAKES_TREE,
     "show means for a step; for a step in which it ran; for a call; or the run's totals: step, "
     "ran, call, run (step, if any is traced)",
     take_per},
    {"--per", NULL, "WORD", TAKES_BREAKDOWN,
     "show means for a step, or the run's totals: step, run (step, if any is whole)", take_per},
    {"--self", NULL, NULL, TAKES_TREE,
     "show each scope's own times, without those of the scopes in it", take_self},
    {"--no-phases", NULL, NULL, TAKES_TREE, "give each scope one row, whatever phases it ran in",
     take_no_phases},
    {"--depth", NULL, "N", TAKES_TREE, "show only so many levels", take_depth},
    {"--steps-a", NULL, "LIST", TAKES_DIFF, "only these steps of A", take_steps_a},
    {"--steps-b", NULL, "LIST", TAKES_DIFF, "only these steps of B", take_steps_b},
    {"--warm-up", NULL, "N", TAKES_DIFF | TAKES_SWEEP,
     "leave out the first N steps of each stage (found from their times)", take_warm_up},
    {"--fail-over", NULL, "P%", TAKES_DIFF,
     "fail if step time, GPU compute or peak memory rose by more than this", take_fail_over},
    {"--top", NULL, "N", TAKES_DIFF, "rows of each table on the screen, or all (6)", take_top},
    {"--top", NULL, "N", TAKES_TOP, "rows on the screen, or all (30)", take_top},
    {"--html", NULL, "FILE", TAKES_HTML, "write one page, which works offline, instead", take_html},
    {"--json", NULL, NULL, TAKES_SHEET, "print JSON", take_json},
    {"--csv", NULL, NULL, TAKES_SHEET, "print CSV", take_csv},
};

static void help_line(const char *letter, const char *flag, const char *value, const char *help) {
    char *label = heap_printf("  %s%s%s %s", letter ? letter : "", letter ? ", " : "", flag,
                              value ? value : "");
    screen_wrap(stdout, label, HELP_INDENT, help);
    free(label);
}

static void help_settings(void) {
    size_t count;
    const struct setting *settings = settings_table(&count);
    ARRAY_EACH (const struct setting, setting, settings, count) {
        char *help =
            heap_printf("%s; takes %s (%s%s%s)", setting->help, setting->form, setting->variable,
                        *setting->fallback ? ", default " : "", setting->fallback);
        help_line(NULL, setting->flag, "VALUE", help);
        free(help);
    }
}

void options_help(const struct command *command) {
    printf("usage: gpushim %s %s\n\n", command->name, command->arguments);
    screen_wrap(stdout, "", 0, command->details);
    putchar('\n');
    if (command->takes & TAKES_PATH)
        help_line(NULL, "PATH", NULL,
                  "a trace file; a folder, for all ranks of its newest run; or FOLDER@RUNID "
                  "(gpushim-out)");
    for (const struct option *option = table; option < table + COUNT_OF(table); option++)
        if (command->takes & option->group)
            help_line(option->letter, option->flag, option->value, option->help);
    if (command->takes & TAKES_JOB)
        help_settings();
    help_line("-h", "--help", NULL, "print this");
}

static bool is_flag(const char *argument, const char *flag) {
    size_t length = strcspn(argument, "=");
    return flag && strlen(flag) == length && strncmp(argument, flag, length) == 0;
}

// Moves *at to the value, if that is an argument of its own.
static const char *value_of(char ***at) {
    const char *argument = **at, *equals = strchr(argument, '=');
    if (equals)
        return equals + 1;
    const char *value = *++*at;
    if (!value || strcmp(value, "--") == 0)
        fail("%s needs a value", argument);
    return value;
}

static bool take_setting(char ***at) {
    size_t count;
    const struct setting *settings = settings_table(&count);
    for (size_t i = 0; i < count; i++) {
        if (!is_flag(**at, settings[i].flag))
            continue;
        if (setenv(settings[i].variable, value_of(at), 1) != 0)
            fail("cannot set %s: %s", settings[i].variable, strerror(errno));
        return true;
    }
    return false;
}

static void take_option(const struct command *command, char ***at, struct options *options) {
    const char *argument = **at;
    if (command->takes & TAKES_JOB && take_setting(at))
        return;
    for (const struct option *option = table; option < table + COUNT_OF(table); option++) {
        if (!(command->takes & option->group) ||
            !(is_flag(argument, option->flag) || is_flag(argument, option->letter)))
            continue;
        if (!option->value && strchr(argument, '='))
            fail("%s takes no value", option->flag);
        option->take(options, option->value ? value_of(at) : NULL);
        return;
    }
    fail("%s has no option '%s'; see `gpushim %s --help`", command->name, argument, command->name);
}

static void take_path(const struct command *command, const char *path, struct options *options) {
    if (!(command->takes & TAKES_PATH))
        fail("%s takes no argument, but got '%s'", command->name, path);
    if (options->diff.second_path)
        fail("%s takes two PATHs, but also got '%s'", command->name, path);
    if (options->path && !(command->takes & TAKES_DIFF))
        fail("%s takes one PATH, but got '%s' and '%s'; their folder gives all ranks of a run",
             command->name, options->path, path);
    if (!*path)
        fail("PATH is empty");
    *(options->path ? &options->diff.second_path : &options->path) = path;
}

bool options_parse(const struct command *command, char **arguments, struct options *options) {
    *options = (struct options){.top = TOP_DEFAULT};
    bool flags_ended = false;
    for (char **at = arguments; *at && !options->job; at++) {
        bool is_option = !flags_ended && (*at)[0] == '-' && (*at)[1];
        if (!is_option && command->takes & TAKES_JOB) {
            options->job = at;
        } else if (!is_option) {
            take_path(command, *at, options);
        } else if (strcmp(*at, "--") == 0) {
            flags_ended = true;
        } else if (strcmp(*at, "--help") == 0 || strcmp(*at, "-h") == 0) {
            options_help(command);
            return false;
        } else {
            take_option(command, &at, options);
        }
    }
    return true;
}
