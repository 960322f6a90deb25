#include "trace/common/detector_traits.h"

#include "trace/common/detector.h"
#include "trace/common/glob.h"

static uint32_t hash(const char *text, size_t size) {
    uint32_t value = 2166136261U;
    for (size_t i = 0; i < size; i++)
        value = (value ^ (unsigned char)text[i]) * 16777619U;
    return value;
}

static struct name_traits by_rules(const struct settings *settings, unsigned kind, const char *text,
                                   size_t size) {
    struct name_traits found = {.identity = hash(text, size)};
    const struct stage_rule *rules = settings->stage_on;
    if (rules[STAGE_PREFILL].kind == kind && glob_match(rules[STAGE_PREFILL].glob, text, size))
        found.traits |= TRAIT_PREFILL_RULE;
    if (rules[STAGE_DECODE].kind == kind && glob_match(rules[STAGE_DECODE].glob, text, size))
        found.traits |= TRAIT_DECODE_RULE;
    return found;
}

struct name_traits detector_kernel_traits(const struct settings *settings, const char *name,
                                          size_t size) {
    return by_rules(settings, STAGE_ON_KERNEL, name, size);
}

struct name_traits detector_range_traits(const struct settings *settings, const char *label,
                                         size_t size) {
    return by_rules(settings, STAGE_ON_NVTX, label, size);
}
