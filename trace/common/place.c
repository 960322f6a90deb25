#include "trace/common/place.h"

#include <string.h>

#include "trace/common/scan.h"
#include "trace/common/units.h"

const char *const place_keys[AXES] = {"tp", "dp", "pp", "ep"};
const char *const place_marks[AXES] = {"TP", "DP", "PP", "EP"};

// AXES if there is none.
static enum axis scan_axis(const char **text) {
    enum axis axis = 0;
    while (axis < AXES && !scan_word(text, place_keys[axis]))
        axis++;
    return axis;
}

static const char *scan_item(const char **text, struct grid_place *place) {
    enum axis axis = scan_axis(text);
    if (axis == AXES || !scan_word(text, "="))
        return "each item must start with tp=, dp=, pp= or ep=";
    uint64_t rank;
    const char *problem = units_scan_count(text, &rank);
    if (problem || rank > INT32_MAX)
        return problem ? problem : "the number is too large";
    if (place->known[axis])
        return "one of them is given twice";
    place->known[axis] = true;
    place->ranks[axis] = (uint32_t)rank;
    return NULL;
}

const char *place_parse(const char *text, struct grid_place *place) {
    struct grid_place parsed = {0};
    do {
        const char *problem = scan_item(&text, &parsed);
        if (problem)
            return problem;
    } while (scan_word(&text, ","));
    if (!scan_at_end(text))
        return "the items must be separated by commas";
    *place = parsed;
    return NULL;
}

// Newer titles have parts such as "ATTN_CP0" and "MOE_DP1", which are of other groups.
static bool read_part(const char *part, struct grid_place *place) {
    enum axis axis = scan_axis(&part);
    uint64_t rank = 0;
    if (axis == AXES || !scan_is_digit(*part))
        return false;
    for (; scan_is_digit(*part) && rank <= INT32_MAX; part++)
        rank = rank * 10 + (uint64_t)(*part - '0');
    if (rank > INT32_MAX || (*part && *part != '_' && *part != ' '))
        return false;
    place->known[axis] = true;
    place->ranks[axis] = (uint32_t)rank;
    return true;
}

enum server place_read_title(const char *title, struct grid_place *place) {
    enum server server = scan_word(&title, "sglang::") ? SERVER_SGLANG
                         : scan_word(&title, "vllm::") ? SERVER_VLLM
                                                       : SERVER_NONE;
    *place = (struct grid_place){0};
    bool any = false;
    for (const char *at = title; server && (at = strchr(at, '_')); at++) {
        bool qualified =
            at - title >= 4 && (!strncmp(at - 4, "_MOE", 4) || !strncmp(at - 4, "ATTN", 4));
        any |= !qualified && read_part(at + 1, place);
    }
    return any ? server : SERVER_NONE;
}
