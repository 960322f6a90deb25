#include "trace/cli/top_frame.h"

#include "trace/analysis/words.h"
#include "trace/cli/peer_view.h"
#include "trace/export/render/screen.h"

#include <inttypes.h>
#include <string.h>

#define COLUMNS "%5s %-7s %10s %7s %-7s %9s %8s  %s\n"

enum { RANKS_TEXT_BYTES = 44, HOST_COLUMN = 61, TABLE_OWN_LINES = 3 };

typedef LIST(struct peer_view) view_list;

// How long a step takes now, which is unknown for a process that takes none.
static struct maybe pace_of(const struct peer_view *view) {
    return known_if(view->condition == CONDITION_RUNNING && view->typical_ns.known,
                    view->typical_ns.value);
}

static struct maybe allocated_of(const struct peer_view *view) {
    return view->allocated_bytes;
}

static struct words words_rate(uint64_t step_ns) {
    struct words words;
    double rate = (double)SECOND_NS / (double)step_ns;
    snprintf(words.text, sizeof words.text, rate >= 999.5 ? "%.0f" : "%.3g", rate);
    return words;
}

// The views are in order of rank.
static struct sentence ranks_in(const view_list *views, enum peer_condition condition) {
    struct sentence list = {0};
    struct maybe first = {0}, last = {0};
    for (size_t i = 0; i <= views->count; i++) {
        struct maybe rank = i < views->count ? views->items[i].peer->rank : (struct maybe){0};
        if (i < views->count && (views->items[i].condition != condition || !rank.known))
            continue;
        if (first.known && !(rank.known && rank.value - last.value <= 1)) {
            if (strlen(list.text) > RANKS_TEXT_BYTES) {
                sentence_add(&list, ",...");
                break;
            }
            sentence_add(&list, "%s%" PRIu64, *list.text ? "," : "", first.value);
            if (last.value != first.value)
                sentence_add(&list, "-%" PRIu64, last.value);
            first.known = false;
        }
        first = first.known ? first : rank;
        last = rank;
    }
    return list;
}

static void print_conditions(FILE *out, const view_list *views) {
    for (enum peer_condition condition = 0; condition < CONDITION_LIMIT; condition++) {
        size_t count = 0;
        for (size_t i = 0; i < views->count; i++)
            count += views->items[i].condition == condition;
        struct sentence ranks = ranks_in(views, condition);
        if (count)
            screen_say(out, peer_condition_word(condition), "%s%s%s", words_count(count).text,
                       !*ranks.text                ? ""
                       : strpbrk(ranks.text, ",-") ? ": ranks "
                                                   : ": rank ",
                       ranks.text);
    }
}

// `worst` is the word for the greatest value.
static void print_spread(FILE *out, const char *label, const view_list *views,
                         struct maybe (*value_of)(const struct peer_view *),
                         struct words (*say)(uint64_t), const char *worst) {
    pair_list values = {0}, scratch = {0};
    for (size_t i = 0; i < views->count; i++)
        if (value_of(&views->items[i]).known)
            *LIST_ADD(values) = (struct pair){value_of(&views->items[i]).value, i};
    if (values.count > 1) {
        pairs_sort(&values, &scratch);
        struct pair most = values.items[values.count - 1];
        uint64_t median = values.items[(values.count - 1) / 2].key;
        screen_say(out, label, "median %s, %s %s (rank %s)", say(median).text, worst,
                   say(most.key).text,
                   words_maybe(words_count, views->items[most.value].peer->rank).text);
    }
    free(values.items);
    free(scratch.items);
}

static int by_need(const void *left, const void *right) {
    const struct peer_view *a = left, *b = right;
    if (a->condition != b->condition)
        return order_of(a->condition, b->condition);
    if ((a->activity == ACTIVITY_FAILED) != (b->activity == ACTIVITY_FAILED))
        return a->activity == ACTIVITY_FAILED ? -1 : 1;
    if (a->condition != CONDITION_RUNNING && a->steps.value != b->steps.value)
        return order_of(a->steps.value, b->steps.value);
    if (pace_of(a).value != pace_of(b).value)
        return order_of(pace_of(b).value, pace_of(a).value);
    return (a->peer > b->peer) - (a->peer < b->peer);
}

static void print_row(FILE *out, const struct peer_view *view) {
    bool is_busy = view->condition == CONDITION_RUNNING && view->activity <= ACTIVITY_TRACING;
    char *host = screen_clip(text_of(view->peer->host ? view->peer->host : "-"),
                             screen_columns(stdout) - HOST_COLUMN);
    fprintf(out, COLUMNS, words_maybe(words_count, view->peer->rank).text,
            is_busy ? peer_activity_word(view->activity) : peer_condition_word(view->condition),
            words_maybe(words_count, view->steps).text, words_maybe(words_rate, pace_of(view)).text,
            view->stage ? view->stage : "-", words_maybe(words_bytes, view->allocated_bytes).text,
            words_maybe(words_bytes, view->reserved_bytes).text, host);
    free(host);
}

static void print_table(FILE *out, view_list *views, size_t rows) {
    fprintf(out, "\n" COLUMNS, "rank", "state", "steps", "steps/s", "stage", "allocated",
            "reserved", "host");
    if (rows < views->count)
        LIST_SORT(*views, by_need);
    for (size_t i = 0; i < lesser(rows, views->count); i++)
        print_row(out, &views->items[i]);
    if (rows < views->count)
        fprintf(out, "and %s more; those in trouble and the slowest come first\n",
                words_count(views->count - rows).text);
}

char *top_frame(const struct peers *peers, size_t rows, size_t lines, const char *pace) {
    char *frame;
    size_t size_bytes, used = TABLE_OWN_LINES;
    FILE *out = open_memstream(&frame, &size_bytes);
    if (!out)
        fail_without_memory();
    view_list views = {0};
    EACH_PEER (peer, peers) {
        *LIST_ADD(views) = peer_view_of(peer);
    }
    screen_say(out, "Run", "%s, %s%s", peers->run.id.data,
               words_counted(views.count, "process").text, pace);
    print_conditions(out, &views);
    print_spread(out, "Steps/s", &views, pace_of, words_rate, "slowest");
    print_spread(out, "Memory", &views, allocated_of, words_bytes, "most");
    screen_notes(out, "Note", &peers->notes, views.count);
    fflush(out);
    for (size_t i = 0; i < size_bytes; i++)
        used += frame[i] == '\n';
    size_t room = floored_difference(lines, used);
    room += room + 1 == views.count; // the line that would say "and 1 more"
    print_table(out, &views, lesser(rows, greater(room, 1)));
    if (fclose(out) != 0)
        fail_without_memory();
    free(views.items);
    return frame;
}
