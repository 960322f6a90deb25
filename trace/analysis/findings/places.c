#include "trace/analysis/findings/places.h"

#include "trace/analysis/distribution.h"
#include "trace/analysis/words.h"

#include <string.h>

enum { SPOTS_LIMIT = 1 << 17 };

struct weighed {
    uint32_t words[PLACE_PARTS];
    uint64_t weight;
};

typedef LIST(struct weighed) weighed_list;

void places_add(struct places *places, struct spot spot, uint64_t weight) {
    if (!weight || places->weights.count == SPOTS_LIMIT)
        return;
    size_t index = dictionary_add(&places->spots, (struct text){(const char *)&spot, sizeof spot});
    if (index == places->weights.count)
        *LIST_ADD(places->weights) = 0;
    capped_add(&places->weights.items[index], weight);
}

// aten::item says more than the aten::_local_scalar_dense inside it.
static uint32_t outermost_operator(const struct paths *paths, uint32_t path) {
    uint32_t word = paths->list.items[path].op;
    for (; path != PATH_ROOT; path = paths->list.items[path].parent)
        if (paths->list.items[path].kind == PATH_OPERATOR)
            word = paths->list.items[path].word;
    return word;
}

static struct weighed weighed_of(struct sites *sites, struct spot spot, uint64_t weight) {
    struct paths *paths = sites->paths;
    struct text name = spot.name ? catalog_name(&sites->trace->catalog, spot.name) : text_of(NULL);
    struct weighed weighed = {.weight = weight};
    weighed.words[PLACE_LINE] = sites_line(sites, spot.stack);
    weighed.words[PLACE_MODULE] = paths->list.items[spot.path].module;
    weighed.words[PLACE_OPERATOR] = outermost_operator(paths, spot.path);
    weighed.words[PLACE_LABEL] = paths->list.items[spot.path].label;
    weighed.words[PLACE_NAME] = paths_word(paths, name);
    weighed.words[PLACE_PHASE] = paths_word(paths, text_of(words_phase(spot.phase)));
    return weighed;
}

// The word that has most weight, and that weight.
static struct pair heaviest_word(const weighed_list *list, enum place_part part) {
    LIST(uint64_t) sums = {0};
    struct pair best = {NO_WORD, 0};
    for (size_t i = 0; i < list->count; i++) {
        uint32_t word = list->items[i].words[part];
        LIST_RESERVE(sums, (size_t)word + 1);
        capped_add(&sums.items[word], list->items[i].weight);
        if (word != NO_WORD && sums.items[word] > best.value)
            best = (struct pair){word, sums.items[word]};
    }
    free(sums.items);
    return best;
}

static void keep_only(weighed_list *list, enum place_part part, uint64_t word) {
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].words[part] == word)
            list->items[kept++] = list->items[i];
    list->count = kept;
}

// The first part to be named needs a tenth of the weight, and each other most of what is left.
static struct code_place narrow(const struct paths *paths, weighed_list *list, uint64_t total) {
    struct code_place place = {0};
    uint64_t least = total / 10;
    for (enum place_part part = 0; part < PLACE_PARTS; part++) {
        struct pair best = heaviest_word(list, part);
        if (best.value <= least)
            continue;
        place.parts[part] = paths_text(paths, (uint32_t)best.key);
        place.share = ratio_of(best.value, total, 100000);
        keep_only(list, part, best.key);
        least = best.value - best.value / 4;
    }
    return place;
}

struct code_place places_heaviest(struct places *places, uint32_t topic) {
    weighed_list list = {0};
    uint64_t total = 0;
    for (size_t i = 0; i < places->weights.count; i++) {
        struct spot spot;
        memcpy(&spot, places->spots.texts.items[i].data, sizeof spot);
        if (spot.topic != topic)
            continue;
        *LIST_ADD(list) = weighed_of(&places->sites, spot, places->weights.items[i]);
        capped_add(&total, places->weights.items[i]);
    }
    struct code_place place = narrow(places->sites.paths, &list, total);
    free(list.items);
    return place;
}

void places_free(struct places *places) {
    sites_free(&places->sites);
    dictionary_free(&places->spots);
    free(places->weights.items);
}
