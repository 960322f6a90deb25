// One pass over a stretch of history that describes how each token recurs. A token is an entry's
// symbol or its pair; a lap is what lies between one occurrence and the next, with the latter.
// It belongs to its detector's thread.
#ifndef GPUSHIM_COMMON_DETECTOR_SURVEY_H
#define GPUSHIM_COMMON_DETECTOR_SURVEY_H

#include "trace/common/detector_history.h"

enum { SURVEY_SLOTS = 1 << 14, SURVEY_TOKENS = SURVEY_SLOTS / 2 };

// Counts since the start of the stretch. `content` is a sum of the launches' symbols.
struct odometer {
    uint32_t launches, substance, contacts, setups, captures, content;
};

struct token {
    uint32_t value;
    bool is_pair, passed_over;
    uint32_t count;
    uint32_t fired;            // occurrences with substance since the last one, or since the start
    uint32_t solid;            // laps with substance and no set-up
    uint32_t talking;          // solid laps in which the host also sent or awaited something
    uint32_t capturing;        // laps that would be talking but for a capture
    uint32_t same;             // solid laps that launched just what the one before did
    uint32_t as_first;         // those that launched what the second did, which is past any warm-up
    uint32_t run, longest_run; // of solid laps of about one length
    uint32_t lap_launches, lap_content, early_content, first_launches;
    uint64_t first, last; // places: the start of the first solid lap, and the last occurrence
    uint64_t solid_ns;
    struct odometer at_last;
};

struct survey {
    struct stretch stretch;
    unsigned substance;
    struct odometer total;
    uint32_t count;
    uint16_t slots[SURVEY_SLOTS]; // 1 more than an index in `tokens`
    struct token tokens[SURVEY_TOKENS];
};

void survey_take(struct survey *survey, const struct history *history, struct stretch stretch,
                 unsigned substance);
void survey_clear(struct survey *survey);

// NULL if it is absent and is not to be added, or there is no room.
struct token *survey_token(struct survey *survey, uint32_t value, bool add);

static inline bool entry_is_token(const struct entry *entry, uint32_t value) {
    return entry->pair == value || entry->symbol == value;
}

#endif
