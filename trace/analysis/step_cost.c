#include "trace/analysis/step_cost.h"

#include <stdio.h>

enum {
    WINDOW_BITS = (1 << COST_RECORD_BITS) - 1,
    FREE_WHILE_WATCHING = RECORDS_GPU | RECORDS_API,
    // An imported trace's setting says what it holds; only these show what the profiler was asked.
    PROFILER_OPTIONS = RECORDS_MEMORY | RECORDS_STACKS | RECORDS_OPS | RECORDS_SHAPES,
};

static uint32_t cost_of_import(const struct trace *trace) {
    uint32_t hash = 0;
    for (const char *at = trace->imported; *at; at++)
        hash = hash * 31 + (unsigned char)*at;
    return (2 * hash + 1) * COST_IMPORTED | COST_TRACED |
           (trace->catalog.settings.record & PROFILER_OPTIONS);
}

static unsigned record_of(const struct piece *piece) {
    return piece->record & ~(piece->flags & WINDOW_NO_GPU ? (unsigned)RECORDS_GPU : 0);
}

void step_costs_init(struct step_costs *costs, const struct trace *trace) {
    const struct windows *windows = &trace->catalog.windows;
    *costs = (struct step_costs){.trace = trace, .always = WINDOW_BITS};
    for (size_t i = 0; i < windows->pieces.count; i++)
        costs->always &= record_of(&windows->pieces.items[i]);
    for (unsigned bit = 0; bit < COST_RECORD_BITS; bit++) {
        for (size_t i = 0; i < windows->pieces.count; i++) {
            const struct piece *piece = &windows->pieces.items[i];
            if ((record_of(piece) & ~costs->always) >> bit & 1)
                *LIST_ADD(costs->recording[bit]) = (struct pair){piece->start_ns, piece->end_ns};
        }
        times_tidy(&costs->recording[bit]);
    }
}

void step_costs_free(struct step_costs *costs) {
    for (unsigned bit = 0; bit < COST_RECORD_BITS; bit++)
        free(costs->recording[bit].items);
}

static uint64_t overlap_ns(const pair_list *times, uint64_t from_ns, uint64_t to_ns) {
    uint64_t total_ns = 0;
    for (size_t i = times_after(times, from_ns); i < times->count && times->items[i].key < to_ns;
         i++)
        total_ns += lesser(times->items[i].value, to_ns) - greater(times->items[i].key, from_ns);
    return total_ns;
}

static uint32_t cost_of_windows(const struct step_costs *costs, uint64_t from_ns, uint64_t to_ns) {
    uint32_t cost = COST_TRACED;
    uint64_t others_ns = 0;
    for (unsigned bit = 0; bit < COST_RECORD_BITS; bit++) {
        const pair_list *times = costs->always >> bit & 1 ? &costs->trace->catalog.windows.times
                                                          : &costs->recording[bit];
        uint64_t own_ns = overlap_ns(times, from_ns, to_ns);
        if (!own_ns)
            continue;
        cost |= 1U << bit | (others_ns && own_ns != others_ns ? COST_MIXED : 0);
        others_ns = own_ns;
    }
    bool usual = (cost & WINDOW_BITS) == (costs->trace->catalog.settings.record & WINDOW_BITS);
    return cost | (usual ? 0 : COST_REQUESTED);
}

uint32_t step_cost(const struct step_costs *costs, bool traced, uint64_t from_ns, uint64_t to_ns) {
    const struct catalog *catalog = &costs->trace->catalog;
    if (costs->trace->imported)
        return cost_of_import(costs->trace);
    uint32_t cost = (catalog->settings.record & WINDOW_BITS & ~(unsigned)FREE_WHILE_WATCHING)
                    << COST_RECORD_BITS;
    bool driven = catalog->settings.drive && times_meet(&catalog->windows.times, from_ns, to_ns);
    if (driven || times_meet(&catalog->windows.gaps, from_ns, to_ns))
        cost |= COST_SHARED;
    return cost | (traced ? cost_of_windows(costs, from_ns, to_ns) : 0);
}

struct words step_cost_words(uint32_t cost) {
    static const struct {
        unsigned bit;
        const char *with, *without;
    } records[] = {{RECORDS_GPU, "", " -gpu"},       {RECORDS_API, "", " -api"},
                   {RECORDS_MEMORY, "", " -memory"}, {RECORDS_NVTX, "", " -nvtx"},
                   {RECORDS_STACKS, " +stacks", ""}, {RECORDS_OPS, " +ops", ""},
                   {RECORDS_SHAPES, " +shapes", ""}, {RECORDS_NCCL, "", " -nccl"}};
    if (cost & COST_SHARED)
        return (struct words){"under another profiler"};
    unsigned record = cost & COST_IMPORTED
                          ? cost | FREE_WHILE_WATCHING | RECORDS_NVTX | RECORDS_NCCL
                      : cost & COST_TRACED ? cost
                                           : cost >> COST_RECORD_BITS | FREE_WHILE_WATCHING;
    struct sentence sentence = {0};
    sentence_add(&sentence, cost & COST_IMPORTED ? "imported"
                            : cost & COST_TRACED ? "traced"
                                                 : "untraced");
    for (size_t i = 0; i < COUNT_OF(records); i++)
        sentence_add(&sentence, "%s",
                     record & records[i].bit ? records[i].with : records[i].without);
    sentence_add(&sentence, "%s%s", cost & COST_REQUESTED ? " on request" : "",
                 cost & COST_BESIDE ? " beside a traced rank" : "");
    struct words words;
    snprintf(words.text, sizeof words.text, "%.63s", sentence.text);
    return words;
}
