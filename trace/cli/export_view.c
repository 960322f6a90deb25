#include "trace/cli/export_view.h"

#include <strings.h>

static size_t choose(const char *flag, const char *given, const char *const *words, size_t count,
                     const char *expected) {
    for (size_t i = 0; given && i < count; i++)
        if (words[i] && strcasecmp(given, words[i]) == 0)
            return i;
    if (given)
        fail("%s '%s': expected %s", flag, given, expected);
    return 0;
}

struct flame_view export_view(const struct options *options) {
    static const char *const groupings[TREE_BY_LIMIT] = {
        [TREE_BY_SCOPE] = "scope", [TREE_BY_CLASS] = "class", [TREE_BY_STACK] = "stack"};
    static const char *const measures[MEASURE_LIMIT] = {[MEASURE_TIME] = "time",
                                                        [MEASURE_COPIED] = "copied",
                                                        [MEASURE_ALLOCATED] = "allocated",
                                                        [MEASURE_HELD] = "held"};
    static const char *const moments[AT_LIMIT] = {
        [AT_FAILURE] = "oom", [AT_END] = "end", [AT_PEAK] = "peak"};
    const char *format = options->export_format;
    if ((options->by || options->measure) && strcasecmp(format, "pprof") != 0 &&
        strcasecmp(format, "folded") != 0)
        fail("--by and --measure are for -f pprof and -f folded");
    size_t by = TREE_BY_SCOPE;
    options_by(options, groupings, TREE_BY_LIMIT, &by, 1);
    struct flame_view view = {
        .by = by,
        .measure = choose("--measure", options->measure, measures, MEASURE_LIMIT,
                          "time, copied, allocated or held"),
        .at = choose("--at", options->at, moments, AT_LIMIT, "end, peak or oom")};
    if (options->at && view.measure != MEASURE_HELD && strcasecmp(format, "snapshot") != 0)
        fail("--at is for -f snapshot, and for --measure held");
    if (by == TREE_BY_CLASS && (view.measure == MEASURE_ALLOCATED || view.measure == MEASURE_HELD))
        fail("memory goes --by scope or stack: a block does not know its module's class");
    return view;
}
