#include "trace/analysis/sweep/standings.h"

#include "trace/analysis/diff/diff.h"

enum { ROWS_NAMED = 12 };

static uint64_t divisor_of(const struct standings *standings, size_t config) {
    if (!standings->per.known)
        return 1;
    return text_number(text_of(grid_value(standings->grid, config, standings->per.value))).value;
}

void standings_divide_by(struct standings *standings, const char *name) {
    standings->per = grid_find(standings->grid, text_of(name));
    if (!standings->per.known)
        fail("--per '%s': expected the name of a variable that this sweep sets", name);
    for (size_t config = 0; config < grid_size(standings->grid); config++)
        if (!divisor_of(standings, config))
            fail("--per '%s': each of its values must be a whole number from 1", name);
}

static int best_first(const void *left, const void *right) {
    const struct standing *a = left, *b = right;
    if (a->score.known != b->score.known)
        return b->score.known - a->score.known;
    if (a->score.value != b->score.value)
        return a->score.value < b->score.value ? -1 : 1;
    return order_of(a->config, b->config);
}

static struct change change_between(const struct standing *a, const struct standing *b,
                                    const struct confidence *level) {
    const struct trial_figures *first = &a->trial.figures, *second = &b->trial.figures;
    bool alike = first->cost == second->cost && first->stage == second->stage;
    return change_of(a->score, b->score, UNIT_TIME, alike ? level : NULL);
}

static bool never_waited(const struct standing *row) {
    const struct estimate *waiting = &row->trial.figures.of[FIGURE_WAITING];
    return waiting->known && waiting->value <= 0;
}

static bool is_unlike_best(const struct standing *row) {
    return row->from_best.verdict == VERDICT_UNFAIR;
}

static bool has_hung(const struct standing *row) {
    return row->trial.status == TRIAL_HANG;
}

static bool is_resumed(const struct standing *row) {
    return row->resumed;
}

static void note_rows(struct standings *standings, bool (*is_meant)(const struct standing *row),
                      const char *text) {
    struct sentence list = {0};
    size_t count = 0;
    for (size_t i = 0; i < standings->rows.count; i++)
        if (is_meant(&standings->rows.items[i]) && count++ < ROWS_NAMED)
            sentence_add(&list, "%s%zu", count > 1 ? ", " : "", i + 1);
    if (count > ROWS_NAMED)
        sentence_add(&list, " and %zu more", count - ROWS_NAMED);
    if (count)
        notes_say(&standings->notes, (struct maybe){0}, "Row%s %s: %s", count > 1 ? "s" : "",
                  list.text, text);
}

static void add_notes(struct standings *standings) {
    note_rows(standings, never_waited,
              "the steps never waited for the GPU, so the host may have run ahead of it, and a "
              "short job then looks too fast. Synchronise once a step, or run more steps.");
    note_rows(standings, is_unlike_best,
              "the steps differ from row 1's in stage or in tracing, so their times cannot be "
              "compared with it.");
    note_rows(standings, has_hung,
              "if the job waits that long on purpose, as for a rank that loads or compiles, give "
              "a longer `--hang`.");
    note_rows(standings, is_resumed, "kept from an earlier sweep; `--fresh` runs all again.");
    for (size_t i = 0; i < standings->rows.count; i++)
        if (*standings->rows.items[i].trial.notes.text)
            notes_say(&standings->notes, (struct maybe){0}, "Row %zu: %s", i + 1,
                      standings->rows.items[i].trial.notes.text);
}

void standings_finish(struct standings *standings) {
    struct standing *rows = standings->rows.items;
    ARRAY_EACH (struct standing, row, rows, standings->rows.count) {
        double divisor = (double)divisor_of(standings, row->config);
        row->score = row->trial.figures.of[FIGURE_MEAN];
        row->score.value /= divisor;
        row->score.variance /= divisor * divisor;
    }
    LIST_SORT(standings->rows, best_first);
    struct confidence level = confidence_of(FALSE_ALARM_CHANCE);
    for (size_t i = 1; i < standings->rows.count; i++) {
        rows[i].from_best = change_between(&rows[0], &rows[i], &level);
        rows[i].from_previous = change_between(&rows[i - 1], &rows[i], &level);
    }
    add_notes(standings);
}

void standings_free(struct standings *standings) {
    for (size_t i = 0; i < standings->rows.count; i++) {
        free(standings->rows.items[i].folder);
        free(standings->rows.items[i].log_path);
    }
    free(standings->rows.items);
    notes_free(&standings->notes);
}
