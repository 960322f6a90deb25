#include "trace/common/stages.h"

#include "trace/common/scan.h"
#include "trace/common/units.h"

#include <string.h>

static const char not_a_stage[] = "a stage is prefill or decode";
static const char named_twice[] = "a stage is named twice";

static enum stage scan_stage(const char **text) {
    if (scan_word(text, "prefill"))
        return STAGE_PREFILL;
    return scan_word(text, "decode") ? STAGE_DECODE : STAGE_NONE;
}

static const char *scan_window(const char **text, struct stage_window *window) {
    if (!scan_word(text, ":"))
        return "a colon and a count must follow the stage";
    bool skips_none = scan_word(text, "+");
    const char *problem = units_scan_count(text, &window->count);
    if (!problem && !skips_none && scan_word(text, "+")) {
        window->skip = window->count;
        problem = units_scan_count(text, &window->count);
    }
    return problem || window->count ? problem : "that asks for no steps";
}

const char *stages_parse_windows(const char *text, struct stage_window windows[STAGE_LIMIT]) {
    struct stage_window found[STAGE_LIMIT] = {0};
    do {
        enum stage stage = scan_stage(&text);
        if (stage == STAGE_NONE)
            return not_a_stage;
        const char *problem = found[stage].count ? named_twice : scan_window(&text, &found[stage]);
        if (problem)
            return problem;
    } while (scan_word(&text, ","));
    if (!scan_at_end(text))
        return "only a comma can follow a count";
    memcpy(windows, found, sizeof found);
    return NULL;
}

// Up to the first semicolon that no backslash quotes.
static const char *scan_glob(const char **text, char glob[SETTING_GLOB_BYTES]) {
    const char *start = *text, *end = start;
    while (*end && *end != ';')
        end += end[0] == '\\' && end[1] ? 2 : 1;
    if (scan_past_spaces(start) >= end)
        return "a glob must follow the colon";
    if (end - start >= SETTING_GLOB_BYTES)
        return "that is too long";
    memcpy(glob, start, (size_t)(end - start));
    glob[end - start] = '\0';
    *text = end;
    return NULL;
}

static const char *scan_rule(const char **text, struct stage_rule *rule) {
    if (scan_word(text, "=graph")) {
        rule->kind = STAGE_ON_GRAPH;
        return NULL;
    }
    if (scan_word(text, "=nvtx:"))
        rule->kind = STAGE_ON_NVTX;
    else if (scan_word(text, "=kernel:"))
        rule->kind = STAGE_ON_KERNEL;
    else
        return "=nvtx:GLOB, =kernel:GLOB or =graph must follow the stage";
    return scan_glob(text, rule->glob);
}

static const char *scan_rules(const char *text, struct stage_rule rules[STAGE_LIMIT]) {
    do {
        enum stage stage = scan_stage(&text);
        if (stage == STAGE_NONE)
            return not_a_stage;
        bool is_new = rules[stage].kind == STAGE_ON_AUTO;
        const char *problem = is_new ? scan_rule(&text, &rules[stage]) : named_twice;
        if (problem)
            return problem;
    } while (scan_word(&text, ";"));
    return scan_at_end(text) ? NULL : "only a semicolon can follow a rule";
}

const char *stages_parse_rules(const char *text, struct stage_rule rules[STAGE_LIMIT]) {
    struct stage_rule found[STAGE_LIMIT] = {0};
    const char *problem = scan_equals(text, "auto") ? NULL : scan_rules(text, found);
    if (!problem)
        memcpy(rules, found, sizeof found);
    return problem;
}
