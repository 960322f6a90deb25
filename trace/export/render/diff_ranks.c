// The lines of `diff` that name ranks and hosts.
#include "trace/analysis/diff/hosts.h"
#include "trace/export/render/diff.h"
#include "trace/export/render/screen.h"

#include <inttypes.h>

enum { RUNS_SHOWN = 6, HOSTS_SHOWN = 3, HOST_BYTES = 40 };

// As in "0-3,7", in the form that --ranks takes.
static void add_numbers(struct sentence *sentence, const struct maybe *ranks, size_t count) {
    for (size_t at = 0, runs = 0; at < count; runs++) {
        struct maybe first = ranks[at], last = first;
        while (++at < count && ranks[at].known == first.known && ranks[at].value - last.value <= 1)
            last = ranks[at];
        sentence_add(sentence, "%s", runs ? "," : "");
        if (runs == RUNS_SHOWN) {
            sentence_add(sentence, "...");
            return;
        }
        if (first.known)
            sentence_add(sentence, "%" PRIu64, first.value);
        else
            sentence_add(sentence, "?");
        if (last.value > first.value)
            sentence_add(sentence, "-%" PRIu64, last.value);
    }
}

static void add_host(struct sentence *sentence, const char *before, struct text host) {
    char *name = screen_clip(host, HOST_BYTES);
    sentence_add(sentence, "%s%s", before, name);
    free(name);
}

static void add_hosts(struct sentence *sentence, const struct moved *moved) {
    for (size_t i = 0; i < lesser(moved->hosts.count, HOSTS_SHOWN); i++) {
        const struct moved_host *host = &moved->hosts.items[i];
        add_host(sentence, i ? ", " : ", on ", host->name);
        sentence_add(sentence, " (%zu of %zu)", host->moved, host->judged);
    }
    if (moved->hosts.count > HOSTS_SHOWN)
        sentence_add(sentence, " and %s",
                     words_counted(moved->hosts.count - HOSTS_SHOWN, "more host").text);
}

static void print_moved(FILE *out, const char *label, const struct moved *moved, size_t figure) {
    static const char *const names[RANK_FIGURES] = {"Step time", "GPU compute", "Peak allocated"};
    const struct change *most = &moved->most->figures[figure];
    struct sentence sentence = {0};
    sentence_add(&sentence, "%s %s on ", names[figure],
                 most->verdict == VERDICT_MORE ? "rose" : "fell");
    if (moved->ranks.count == moved->judged && moved->judged > 1) {
        sentence_add(&sentence, "all %s ranks", words_count(moved->judged).text);
    } else {
        sentence_add(&sentence, "%s of %s: ", words_count(moved->ranks.count).text,
                     words_counted(moved->judged, "rank").text);
        add_numbers(&sentence, moved->ranks.items, moved->ranks.count);
        add_hosts(&sentence, moved);
    }
    sentence_add(&sentence, "; most on rank ");
    add_numbers(&sentence, &moved->most->ranks[SIDE_B], 1);
    if (moved->most->hosts[SIDE_B].data && moved->hosts.count > 1)
        add_host(&sentence, " of ", moved->most->hosts[SIDE_B]);
    if (most->a.value > 0)
        sentence_add(&sentence, ", %s", words_change(change_size(most), most->a.value).text);
    screen_say(out, label, "%s.", sentence.text);
}

void render_diff_ranks(FILE *out, const struct diff *diff, enum stage stage) {
    const char *label = "Ranks";
    bool judged = false;
    for (size_t figure = 0; figure < RANK_FIGURES; figure++) {
        for (enum verdict verdict = VERDICT_MORE; verdict <= VERDICT_LESS; verdict++) {
            struct moved moved = moved_find(diff, stage, figure, verdict);
            judged |= moved.judged > 0;
            if (moved.most) {
                print_moved(out, label, &moved, figure);
                label = "";
            }
            moved_free(&moved);
        }
    }
    if (*label && judged)
        screen_say(out, label, "No rank by itself changed by more than its noise.");
}

void render_diff_unpaired(FILE *out, const struct diff *diff) {
    for (size_t side = 0; side < SIDES; side++) {
        LIST(struct maybe) alone = {0};
        for (size_t i = 0; i < diff->ranks.count; i++)
            if (!diff->ranks.items[i].present[!side])
                *LIST_ADD(alone) = diff_rank_number(&diff->ranks.items[i]);
        struct sentence numbers = {0};
        add_numbers(&numbers, alone.items, alone.count);
        if (alone.count)
            screen_say(out, "Ranks", "Only in %s, and so left out: %s.", side ? "B" : "A",
                       numbers.text);
        free(alone.items);
    }
}
