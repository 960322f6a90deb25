#include "trace/analysis/words.h"

#include "trace/common/step_event.h"
#include "trace/format/schema.h"
#include "trace/model/heap.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

struct unit {
    const char *name;
    double per_next;
};

struct words words_count(uint64_t count) {
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct words words = {0};
    for (int i = 0, out = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            words.text[out++] = ',';
        words.text[out++] = digits[i];
    }
    return words;
}

struct words words_counted(uint64_t count, const char *noun) {
    struct words words = words_count(count);
    size_t length = strlen(words.text);
    const char *plural = noun[strlen(noun) - 1] == 's' ? "es" : "s";
    snprintf(words.text + length, sizeof words.text - length, " %s%s", noun,
             count == 1 ? "" : plural);
    return words;
}

// Three significant digits. The last unit has no `per_next`.
static struct words scaled(uint64_t number, const struct unit *units) {
    double value = (double)number;
    const struct unit *unit = units;
    for (; unit->per_next > 0 && value >= 999.5; unit++)
        value /= unit->per_next;
    struct words words;
    int decimals = unit == units || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    snprintf(words.text, sizeof words.text, "%.*f %s", decimals, value, unit->name);
    return words;
}

struct words words_time(uint64_t time_ns) {
    static const struct unit units[] = {{"ns", 1000}, {"us", 1000}, {"ms", 1000}, {"s", 60},
                                        {"min", 60},  {"h", 24},    {"d", 0}};
    return scaled(time_ns, units);
}

struct words words_date(uint64_t wall_ns) {
    struct words words = {"-"};
    struct tm date;
    if (gmtime_r(&(time_t){(time_t)(wall_ns / SECOND_NS)}, &date))
        strftime(words.text, sizeof words.text, "%F %T UTC", &date);
    return words;
}

struct words words_bytes(uint64_t bytes) {
    static const struct unit units[] = {{"B", 1024},   {"KiB", 1024}, {"MiB", 1024}, {"GiB", 1024},
                                        {"TiB", 1024}, {"PiB", 1024}, {"EiB", 0}};
    return scaled(bytes, units);
}

struct words words_share(uint64_t part, uint64_t whole) {
    struct words words = {"-"};
    if (whole)
        snprintf(words.text, sizeof words.text, "%.1f%%", 100 * (double)part / (double)whole);
    return words;
}

struct words words_maybe(struct words (*say)(uint64_t), struct maybe number) {
    return number.known ? say(number.value) : (struct words){"-"};
}

void sentence_add(struct sentence *sentence, const char *format, ...) {
    size_t length = strlen(sentence->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence->text + length, sizeof sentence->text - length, format, arguments);
    va_end(arguments);
}

struct meaning words_loss(unsigned cause) {
    static const struct meaning causes[LOSS_CAUSE_LIMIT + 1] = {
        [LOSS_HOST_RING] = {"host_ring", "the buffer for calls was full; raise GPUSHIM_BUFFER"},
        [LOSS_GPU_RING] = {"gpu_ring", "the buffer for GPU work was full; raise GPUSHIM_BUFFER"},
        [LOSS_NO_RING] = {"no_ring", "too many threads, or a call from a signal handler"},
        [LOSS_CUPTI] = {"cupti", "CUPTI dropped them"},
        [LOSS_DISK] = {"disk", "they could not be written to the disk"},
        [LOSS_RANGES] = {"ranges", "too many NVTX ranges were open"},
        [LOSS_NAMES] = {"names", "the table of names was full"},
        [LOSS_LEDGER] = {"ledger", "the table of allocations was full, so memory totals are low"},
        [LOSS_STEP_EVENTS] = {"step_events",
                              "the search for steps fell behind, so steps may be miscounted"},
        [LOSS_TENSORS] = {"tensors", "the table of live tensors was full"},
        [LOSS_FRAMES] = {"frames", "the table of stack frames was full"},
        [LOSS_LEVELS] = {"levels", "the search for steps fell behind, so some lack their peaks"},
        [LOSS_HOST_TENSORS] = {"host_tensors",
                               "their table was full, so their total and peak are unknown"},
        [LOSS_CAUSE_LIMIT] = {"other", "a cause that this version does not know"},
    };
    return causes[lesser(cause, LOSS_CAUSE_LIMIT)];
}

const char *words_window_cause(unsigned cause) {
    static const char *const causes[] = {
        [WINDOW_NONE] = "unknown",
        [WINDOW_AUTO] = "auto",
        [WINDOW_ALL] = "all",
        [WINDOW_TIME] = "time",
        [WINDOW_STEPS] = "steps",
        [WINDOW_RANGE] = "range",
        [WINDOW_PROFILER_API] = "profiler-api",
        [WINDOW_STAGE] = "stage",
        [WINDOW_SLOW_STEP] = "slow-step",
        [WINDOW_PROGRAM] = "program",
    };
    return causes[cause < COUNT_OF(causes) ? cause : WINDOW_NONE];
}

const char *words_stage(unsigned stage) {
    static const char *const stages[STAGE_LIMIT] = {
        [STAGE_PREFILL] = "prefill", [STAGE_DECODE] = "decode", [STAGE_UNKNOWN] = "unknown"};
    return stages[stage < STAGE_LIMIT ? stage : STAGE_UNKNOWN];
}

const char *words_phase(unsigned phase) {
    static const char *const phases[STEP_PHASE_LIMIT] = {[STEP_PHASE_FORWARD] = "forward",
                                                         [STEP_PHASE_BACKWARD] = "backward",
                                                         [STEP_PHASE_OPTIMIZER] = "optimizer",
                                                         [STEP_PHASE_REST] = "rest"};
    return phase < STEP_PHASE_LIMIT ? phases[phase] : NULL;
}

struct meaning words_step_source(unsigned source) {
    static const struct meaning sources[SOURCE_LIMIT] = {
        [SOURCE_NONE] = {"none", "a source that is not known"},
        [SOURCE_API] = {"api", "gpushim_step"},
        [SOURCE_NVTX] = {"nvtx", "NVTX ranges"},
        [SOURCE_KERNEL] = {"kernel", "a named kernel"},
        [SOURCE_OPTIMIZER] = {"optimizer", "optimizer kernels"},
        [SOURCE_GRAPH] = {"graph", "graph launches"},
        [SOURCE_SYNC] = {"sync", "synchronisation"},
        [SOURCE_RECURRENCE] = {"recurrence", "the recurrence of launches"},
        [SOURCE_MARKS] = {"marks", "the trace's own marks"},
    };
    return sources[source < SOURCE_LIMIT ? source : SOURCE_NONE];
}

unsigned pinning_of(unsigned flags) {
    return flags & GPU_PAGEABLE ? 1 : flags & GPU_PINNING_UNKNOWN ? 2 : 0;
}

const char *words_transfer(unsigned direction, unsigned flags) {
    static const char *const names[PINNINGS][2] = {
        {"Memcpy HtoD (Pinned -> Device)", "Memcpy DtoH (Device -> Pinned)"},
        {"Memcpy HtoD (Pageable -> Device)", "Memcpy DtoH (Device -> Pageable)"},
        {"Memcpy HtoD (Host -> Device)", "Memcpy DtoH (Device -> Host)"}};
    switch (direction) {
    case TRANSFER_HOST_TO_DEVICE:
        return names[pinning_of(flags)][0];
    case TRANSFER_DEVICE_TO_HOST:
        return names[pinning_of(flags)][1];
    case TRANSFER_DEVICE_TO_DEVICE:
        return "Memcpy DtoD (Device -> Device)";
    case TRANSFER_HOST_TO_HOST:
        return "Memcpy HtoH (Host -> Host)";
    case TRANSFER_PEER:
        return "Memcpy PtoP (Device -> Device)";
    case TRANSFER_MEMSET:
        return "Memset (Device)";
    default:
        return "Memcpy (Unknown)";
    }
}

const char *words_notice_level(unsigned level) {
    return level == NOTICE_INFO ? "info" : "warning";
}
