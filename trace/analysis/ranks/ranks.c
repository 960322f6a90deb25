#include "trace/analysis/ranks/ranks.h"

void ranks_add(struct ranks *ranks, const struct rank_profile *profile,
               const struct exchanges *exchanges) {
    matching_add(&ranks->matching, ranks->profiles.count, exchanges);
    struct rank_profile *kept = LIST_ADD(ranks->profiles);
    *kept = *profile;
    kept->host = dictionary_keep_known(&ranks->strings, profile->host);
    kept->gpu_name = dictionary_keep_known(&ranks->strings, profile->gpu_name);
    kept->gpu_uuid = dictionary_keep_known(&ranks->strings, profile->gpu_uuid);
    kept->clock = clocks_add_process(&ranks->clocks, profile->host, profile->rank);
}

static void add_missing(struct ranks *ranks, uint64_t first, uint64_t end) {
    if (first >= end)
        return;
    *LIST_ADD(ranks->missing) = (struct pair){first, end - 1};
    ranks->missing_count += end - first;
}

static void find_missing(struct ranks *ranks, const struct run *run) {
    uint64_t next = 0, size = run->world_size.value;
    for (size_t i = 0; i < run->processes.count; i++) {
        struct maybe rank = run->processes.items[i].rank;
        if (rank.known && rank.value < size) {
            add_missing(ranks, next, rank.value);
            next = rank.value + 1;
        }
    }
    add_missing(ranks, next, size);
}

static int latest_first(const void *left, const void *right, void *context) {
    const struct lag *lags = context;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    return (lags[a].share < lags[b].share) - (lags[a].share > lags[b].share) ?: order_of(a, b);
}

void ranks_finish(struct ranks *ranks, const struct run *run) {
    matching_finish(&ranks->matching, ranks->profiles.items, &ranks->clocks);
    clocks_finish(&ranks->clocks);
    find_missing(ranks, run);
    ranks->lags = straggler_judge(ranks->profiles.items, ranks->profiles.count);
    for (size_t i = 0; i < ranks->profiles.count; i++) {
        ranks->judged[ranks->lags[i].evidence]++;
        if (ranks->lags[i].straggler)
            *LIST_ADD(ranks->stragglers) = i;
    }
    if (ranks->stragglers.count)
        qsort_r(ranks->stragglers.items, ranks->stragglers.count, sizeof *ranks->stragglers.items,
                latest_first, ranks->lags);
}

static void note_collectives(const struct matching *matching, struct notes *notes) {
    const struct maybe all = {0};
    uint64_t partial = 0, by_time = 0;
    for (size_t i = 0; i < matching->sums.count; i++) {
        partial += matching->sums.items[i].partial;
        by_time += matching->sums.items[i].by_time;
    }
    if (by_time)
        notes_say(notes, all, "%s had no sequence number, and went by the times of their ends.",
                  words_counted(by_time, "collective").text);
    if (partial)
        notes_say(notes, all, "%s lacked a rank, so their transfer may hold waiting for it.",
                  words_counted(partial, "collective").text);
    if (matching->unmatched)
        notes_say(notes, all, "%s found in no other rank, and not split.",
                  words_counted(matching->unmatched, "communication kernel").text);
    if (matching->left_out)
        notes_say(notes, all, "%s left unsplit for being too many; --steps or --time picks others.",
                  words_counted(matching->left_out, "later collective").text);
}

void ranks_note(const struct ranks *ranks, struct notes *notes) {
    uint64_t traced = 0;
    for (size_t i = 0; i < ranks->profiles.count; i++)
        traced += ranks->profiles.items[i].timed;
    if (traced && traced < ranks->profiles.count)
        notes_say(notes, (struct maybe){0},
                  "Only %s of %s traced. Tracing slows a rank, so traced steps are compared only "
                  "with traced ones.",
                  words_count(traced).text, words_counted(ranks->profiles.count, "process").text);
    note_collectives(&ranks->matching, notes);
}

void ranks_free(struct ranks *ranks) {
    free(ranks->profiles.items);
    free(ranks->lags);
    free(ranks->stragglers.items);
    free(ranks->missing.items);
    dictionary_free(&ranks->strings);
    matching_free(&ranks->matching);
    clocks_free(&ranks->clocks);
}
