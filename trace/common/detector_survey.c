#include "trace/common/detector_survey.h"

#include <string.h>

// So that one pause, as for compiling, does not pass for a loop that has run for long.
#define LAP_LIMIT_NS MILLISECONDS(250)

void survey_clear(struct survey *survey) {
    memset(survey->slots, 0, sizeof survey->slots);
    survey->count = 0;
}

struct token *survey_token(struct survey *survey, uint32_t value, bool add) {
    uint32_t slot = value % SURVEY_SLOTS;
    for (; survey->slots[slot]; slot = (slot + 1) % SURVEY_SLOTS)
        if (survey->tokens[survey->slots[slot] - 1].value == value)
            return &survey->tokens[survey->slots[slot] - 1];
    if (!add || survey->count == SURVEY_TOKENS)
        return NULL;
    survey->tokens[survey->count++] = (struct token){.value = value};
    survey->slots[slot] = (uint16_t)survey->count;
    return &survey->tokens[survey->count - 1];
}

static void end_lap(struct token *token, const struct odometer *now, uint64_t lap_ns) {
    const struct odometer *then = &token->at_last;
    uint32_t launches = now->launches - then->launches, content = now->content - then->content;
    bool worked = now->substance != then->substance, talked = now->contacts != then->contacts;
    if (worked && now->captures != then->captures && !token->solid && !token->capturing) {
        token->first = token->last;
        token->first_launches = then->launches;
    }
    token->capturing += worked && talked && now->captures != then->captures;
    if (!worked || now->setups != then->setups) {
        token->run = 0;
        return;
    }
    if (!token->solid++ && token->capturing != 1) {
        token->first = token->last;
        token->first_launches = then->launches;
    }
    token->solid_ns += lap_ns < LAP_LIMIT_NS ? lap_ns : LAP_LIMIT_NS;
    token->talking += talked;
    if (token->solid <= 2)
        token->early_content = content;
    token->as_first += content == token->early_content;
    token->same += content == token->lap_content;
    uint32_t slack = launches / 8, before = token->lap_launches;
    token->run = launches + slack >= before && launches <= before + slack ? token->run + 1 : 1;
    if (token->run > token->longest_run)
        token->longest_run = token->run;
    token->lap_launches = launches;
    token->lap_content = content;
}

static void meet(struct survey *survey, const struct history *history, uint64_t at, bool is_pair) {
    const struct entry *entry = history_at(history, at);
    struct token *token = survey_token(survey, is_pair ? entry->pair : entry->symbol, true);
    if (!token)
        return;
    token->fired += survey->total.substance != token->at_last.substance;
    if (token->count++)
        end_lap(token, &survey->total, entry->time_ns - history_at(history, token->last)->time_ns);
    token->is_pair = is_pair;
    token->last = at;
    token->at_last = survey->total;
}

void survey_take(struct survey *survey, const struct history *history, struct stretch stretch,
                 unsigned substance) {
    survey_clear(survey);
    survey->stretch = stretch;
    survey->substance = substance;
    struct odometer *total = &survey->total;
    *total = (struct odometer){0};
    for (uint64_t at = stretch.from; at < stretch.to; at++) {
        const struct entry *entry = history_at(history, at);
        if (entry_is_launch(entry)) {
            total->launches++;
            total->content += entry->symbol;
        }
        total->substance += entry_has_substance(entry, substance);
        total->contacts += entry->traits & TRAIT_WAIT || entry->kind == EVENT_COPY_TO_DEVICE;
        total->captures += entry->kind == EVENT_CAPTURE;
        total->setups += (entry->traits & TRAIT_SETUP) != 0;
        if (!entry->pair)
            continue;
        if (!(entry->traits & TRAIT_WAIT))
            meet(survey, history, at, false);
        meet(survey, history, at, true);
    }
}
