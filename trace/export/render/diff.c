#include "trace/export/render/diff.h"

#include "trace/analysis/step_cost.h"
#include "trace/export/render/screen.h"
#include "trace/export/render/shorten.h"

#include <math.h>
#include <string.h>

enum { NAME_COLUMNS = 35, PATH_BYTES = 200 };

static const char *const item_words[ITEM_VERDICT_LIMIT] = {
    [ITEM_ADDED] = "added",           [ITEM_REMOVED] = "removed",
    [ITEM_MORE_CALLS] = "more calls", [ITEM_FEWER_CALLS] = "fewer calls",
    [ITEM_SLOWER] = "slower",         [ITEM_FASTER] = "faster"};

static struct words amount_words(struct estimate estimate, enum unit unit) {
    uint64_t whole = (uint64_t)fmin(estimate.value + 0.5, 0x1p63);
    struct words words = !estimate.known     ? (struct words){"-"}
                         : unit == UNIT_TIME ? words_time(whole)
                         : unit == UNIT_SIZE ? words_bytes(whole)
                                             : words_count(whole);
    if (estimate.known && unit == UNIT_COUNT && (whole > 9999999 || whole < 1000))
        snprintf(words.text, sizeof words.text, whole < 1000 ? "%.4g" : "%.2g", estimate.value);
    return words;
}

static const char *verdict_words(const struct change *change, enum figure figure) {
    static const char *const words[VERDICT_LIMIT] = {
        [VERDICT_UNKNOWN] = "",   [VERDICT_UNFAIR] = "not judged", [VERDICT_TOO_FEW] = "too few",
        [VERDICT_SAME] = "noise", [VERDICT_MORE] = "MORE",         [VERDICT_LESS] = "less"};
    if (change_is_real(change) && figure <= FIGURE_MEAN)
        return change->verdict == VERDICT_MORE ? "SLOWER" : "faster";
    double reach = fmax(change->high, -change->low);
    if (change->verdict == VERDICT_SAME && reach <= TIME_MARGIN * change->a.value)
        return reach <= 0.001 * change->a.value ? "same" : "within 1%";
    return words[change->verdict];
}

// A difference that our own cost may have made gets no percentage.
static struct words size_words(const struct change *change) {
    return change->verdict <= VERDICT_UNFAIR ? (struct words){""}
                                             : words_change(change_size(change), change->a.value);
}

static void print_figure(FILE *out, const struct change *change, enum figure figure) {
    enum unit unit = figure_kinds[figure].unit;
    struct sentence line = {0}, interval = {0};
    if (change->bounded && change->a.value > 0 && change->high > change->low)
        sentence_add(&interval, "%s to %s", words_change(change->low, change->a.value).text,
                     words_change(change->high, change->a.value).text);
    sentence_add(&line, "  %-19s %9s %9s %8s %17s  %s", figure_kinds[figure].label,
                 amount_words(change->a, unit).text, amount_words(change->b, unit).text,
                 size_words(change).text, interval.text, verdict_words(change, figure));
    size_t length = strlen(line.text);
    while (line.text[length - 1] == ' ')
        length--;
    fprintf(out, "%.*s\n", (int)lesser(length, SCREEN_COLUMNS), line.text);
}

// The parts of a step are told only where they are news.
static bool is_worth_a_line(const struct change *change, enum figure figure) {
    bool minor = (figure >= FIGURE_FORWARD && figure <= FIGURE_WAITING) || figure == FIGURE_COPIES;
    return minor ? change_is_real(change) : change->a.value > 0 || change->b.value > 0;
}

static struct words per_rank(uint64_t count, uint64_t processes) {
    return words_count(mean_of(count, processes).value);
}

static void describe_steps(struct sentence *sentence, const struct diff_stage *stage,
                           enum basis basis) {
    const struct diff_steps *steps = diff_steps_of(stage, basis);
    bool alike = steps->costs[SIDE_A] == steps->costs[SIDE_B];
    if (alike && steps->processes[SIDE_A] && steps->processes[SIDE_B]) {
        sentence_add(sentence, "%s and %s steps, %s",
                     per_rank(steps->counts[SIDE_A], steps->processes[SIDE_A]).text,
                     per_rank(steps->counts[SIDE_B], steps->processes[SIDE_B]).text,
                     steps->various ? "traced alike on each rank"
                                    : step_cost_words(steps->costs[SIDE_A]).text);
        return;
    }
    for (size_t side = 0; side < SIDES; side++) {
        sentence_add(sentence, side ? ", but B has " : "A has ");
        if (steps->processes[side])
            sentence_add(
                sentence, "%s (%s)",
                words_counted(mean_of(steps->counts[side], steps->processes[side]).value, "step")
                    .text,
                step_cost_words(steps->costs[side]).text);
        else
            sentence_add(sentence, basis == BASIS_WORK ? "no traced step" : "no step to compare");
    }
    if (steps->processes[SIDE_A] && steps->processes[SIDE_B])
        sentence_add(sentence, "; tracing has its own cost, so these get no verdict");
}

static void print_basis(FILE *out, const struct diff *diff, enum stage number) {
    const struct diff_stage *stage = &diff->stages[number];
    const struct diff_steps *steps = diff_steps_of(stage, BASIS_RECORDS);
    const struct diff_steps *work = diff_steps_of(stage, BASIS_WORK);
    size_t paired = diff->pairs - diff->unpaired[SIDE_A] - diff->unpaired[SIDE_B];
    struct sentence sentence = {0};
    if (steps->processes[SIDE_A] || steps->processes[SIDE_B])
        describe_steps(&sentence, stage, BASIS_RECORDS);
    else
        sentence_add(&sentence, "No step can be compared");
    if (stage->fair[BASIS_RECORDS] && paired > 1)
        sentence_add(&sentence, ", on %s of %s", words_count(steps->processes[SIDE_A]).text,
                     words_counted(paired, "rank").text);
    sentence_add(&sentence, ". Warm-up left out: %s and %s.",
                 per_rank(stage->warm_up[SIDE_A], paired).text,
                 per_rank(stage->warm_up[SIDE_B], paired).text);
    if (!work->processes[SIDE_A] && !work->processes[SIDE_B]) {
        sentence_add(&sentence, " No traced steps, so no kernels.");
    } else if (memcmp(work->counts, steps->counts, sizeof work->counts) != 0 ||
               memcmp(work->costs, steps->costs, sizeof work->costs) != 0) {
        sentence_add(&sentence, " GPU work: ");
        describe_steps(&sentence, stage, BASIS_WORK);
        if (stage->fair[BASIS_WORK] && work->processes[SIDE_A] != steps->processes[SIDE_A])
            sentence_add(&sentence, ", on %s", words_counted(work->processes[SIDE_A], "rank").text);
        sentence_add(&sentence, ".");
    }
    screen_say(out, number ? words_stage(number) : "Steps", "%s", sentence.text);
}

static void print_stage(FILE *out, const struct diff *diff, enum stage stage) {
    bool headed = false;
    putc('\n', out);
    if (diff->has_steps)
        print_basis(out, diff, stage);
    else
        screen_say(out, "Steps",
                   "Neither run has any, so these are totals of all that was "
                   "traced, and nothing tells a change from noise.");
    for (enum figure figure = 0; figure < FIGURE_LIMIT; figure++) {
        const struct change *change = &diff->stages[stage].figures[figure];
        if (!is_worth_a_line(change, figure))
            continue;
        if (!headed)
            fprintf(out, "%21s %9s %9s %8s %17s\n", "", "A", "B", "change", "99% interval");
        headed = true;
        print_figure(out, change, figure);
    }
    if (diff->pairs > 1)
        render_diff_ranks(out, diff, stage);
}

// The end of a path says most.
static char *scope_label(struct text path) {
    char *printable = text_printable(path), *from = printable, *next;
    while (strlen(from) > NAME_COLUMNS - (from == printable ? 0 : 4) &&
           (next = strstr(from, " > ")))
        from = next + 3;
    char *joined = heap_printf("%s%s", from == printable ? "" : "..> ", from);
    if (strlen(joined) > NAME_COLUMNS)
        memcpy(joined + text_cut(joined, NAME_COLUMNS - 3), "...", sizeof "...");
    free(printable);
    return joined;
}

static void print_item(FILE *out, const struct diff_item *item, const char *label) {
    const struct change *time = &item->measures[item->telling];
    const char *word = diff_item_changed(item)       ? item_words[item->verdict]
                       : item->presence == IN_BOTH   ? "not judged"
                       : item->presence == ONLY_IN_A ? "only in A"
                                                     : "only in B";
    struct estimate sides[SIDES] = {time->a, time->b};
    if (item->presence != IN_BOTH)
        sides[item->presence == ONLY_IN_A ? SIDE_B : SIDE_A].known = false;
    fprintf(out, "  %-11s %8s %8s %7s %-4s %s\n", word, amount_words(sides[SIDE_A], UNIT_TIME).text,
            amount_words(sides[SIDE_B], UNIT_TIME).text,
            item->presence == IN_BOTH ? size_words(time).text : "",
            item->key.kind != ITEM_SCOPE    ? ""
            : item->telling == MEASURE_HOST ? "host"
                                            : "GPU",
            label);
}

struct table {
    size_t verdicts[ITEM_VERDICT_LIMIT], count, news;
    LIST(struct diff_item) shown;
};

// What could not be judged is shown if it differs at all.
static bool is_news(const struct diff_item *item) {
    const struct change *time = &item->measures[item->telling];
    bool alike =
        item->presence == IN_BOTH && fabs(change_size(time)) <= TIME_MARGIN * time->a.value;
    return !item->explained && item->verdict != ITEM_SAME && (diff_item_changed(item) || !alike);
}

static struct table table_of(const struct diff_view *view, enum stage stage, bool scopes) {
    struct table table = {0};
    for (size_t i = 0; i < view->diff->items.count; i++) {
        const struct diff_item *item = &view->diff->items.items[i];
        if (item->key.stage != stage || (item->key.kind == ITEM_SCOPE) != scopes)
            continue;
        table.count++;
        table.verdicts[item->verdict]++;
        if (is_news(item) && table.news++ < view->rows)
            *LIST_ADD(table.shown) = *item;
    }
    return table;
}

static void print_tally(FILE *out, const struct table *table, bool scopes) {
    static const char *const others[ITEM_ADDED] = {[ITEM_UNJUDGED] = "not judged",
                                                   [ITEM_SAME] = "within noise",
                                                   [ITEM_RARE] = "too rare to judge"};
    struct sentence sentence = {0};
    for (size_t i = 0; i < ITEM_VERDICT_LIMIT; i++) {
        size_t verdict = (i + ITEM_ADDED) % ITEM_VERDICT_LIMIT;
        if (table->verdicts[verdict])
            sentence_add(&sentence, "%s%s %s%s", *sentence.text ? ", " : "",
                         words_count(table->verdicts[verdict]).text,
                         verdict == ITEM_MORE_CALLS || verdict == ITEM_FEWER_CALLS ? "with " : "",
                         verdict < ITEM_ADDED ? others[verdict] : item_words[verdict]);
    }
    screen_say(out, scopes ? "Scopes" : "Kernels", "%s.", sentence.text);
}

static void print_items(FILE *out, const struct diff_view *view, enum stage stage, bool scopes) {
    struct table table = table_of(view, stage, scopes);
    size_t count = table.shown.count;
    if (table.count)
        print_tally(out, &table, scopes);
    struct text *names = heap_zeroed(count + 1, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = diff_item_name(view->diff, &table.shown.items[i]);
    char **labels = scopes ? NULL : shorten_names(names, count, NAME_COLUMNS);
    for (size_t i = 0; i < count; i++) {
        char *label = labels ? labels[i] : scope_label(names[i]);
        print_item(out, &table.shown.items[i], label);
        free(label);
        free((char *)names[i].data);
    }
    if (table.news > count)
        fprintf(out, "  and %s more; --top all shows them\n", words_count(table.news - count).text);
    free(labels);
    free(names);
    free(table.shown.items);
}

static void print_run(FILE *out, const char *label, const struct diff_run *run) {
    char *path = screen_clip(text_of(run->path), PATH_BYTES);
    char *id = screen_clip(run->run->id, PATH_BYTES);
    screen_say(out, label, "%s: run %s, %s%s%s", path, id,
               words_counted(run->run->processes.count, "process").text,
               run->steps ? ", steps " : "", run->steps ? run->steps : "");
    free(path);
    free(id);
}

struct sentence render_gate(const struct gate *gate) {
    static const char *const outcomes[] = {[GATE_PASSED] = "passed",
                                           [GATE_INCONCLUSIVE] = "INCONCLUSIVE",
                                           [GATE_UNDECIDED] = "CANNOT JUDGE",
                                           [GATE_FAILED] = "FAILED"};
    struct sentence sentence = {0};
    sentence_add(&sentence, "%s at a limit of %g%%: %s", outcomes[gate->outcome], 100 * gate->limit,
                 gate->reason.text);
    return sentence;
}

void render_diff_screen(FILE *out, const struct diff_view *view) {
    print_run(out, "A", &view->runs[SIDE_A]);
    print_run(out, "B", &view->runs[SIDE_B]);
    render_diff_unpaired(out, view->diff);
    for (enum stage stage = 0; stage < STAGE_LIMIT; stage++) {
        if (!diff_has_stage(view->diff, stage))
            continue;
        print_stage(out, view->diff, stage);
        print_items(out, view, stage, false);
        print_items(out, view, stage, true);
    }
    if (view->notes->list.count || view->gate)
        putc('\n', out);
    screen_notes(out, "Note", view->notes, 0);
    if (view->gate)
        screen_say(out, "Gate", "%s.", render_gate(view->gate).text);
}
