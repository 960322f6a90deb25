#include "trace/export/render/diff.h"
#include "trace/cli/commands.h"
#include "trace/cli/page.h"

enum { ROWS_DEFAULT = 6 };

static void check_use(const struct options *options) {
    const struct diff_options *own = &options->diff;
    if (!own->second_path && !(own->steps[SIDE_A] && own->steps[SIDE_B]))
        fail("diff needs two runs, A and B; or one, with both --steps-a and --steps-b");
    if (options->filter.steps.count && (own->steps[SIDE_A] || own->steps[SIDE_B]))
        fail("--steps is for both runs; give it, or --steps-a and --steps-b, but not both");
}

static struct options options_of(const struct options *options, size_t side) {
    struct options own = *options;
    if (side == SIDE_B && options->diff.second_path)
        own.path = options->diff.second_path;
    if (options->diff.steps[side])
        own.filter.steps = options->diff.step_spans[side];
    return own;
}

// Below 0 if A's next process has no partner, and above if B's has none. Two single processes are
// partners whatever their ranks.
static int order_of_next(const struct reading readings[SIDES]) {
    const struct process *next[SIDES];
    bool single = true;
    for (size_t side = 0; side < SIDES; side++) {
        const struct run *run = &readings[side].run;
        if (readings[side].next == run->processes.count)
            return side == SIDE_A ? 1 : -1;
        next[side] = &run->processes.items[readings[side].next];
        single &= run->processes.count == 1;
    }
    struct maybe a = next[SIDE_A]->rank, b = next[SIDE_B]->rank;
    return single ? 0 : a.known != b.known ? b.known - a.known : order_of(a.value, b.value);
}

static void add_pair(struct diff *diff, struct reading readings[SIDES]) {
    struct diff_side *sides = heap_zeroed(SIDES, sizeof *sides);
    int order = order_of_next(readings);
    for (size_t side = 0; side < SIDES; side++) {
        struct reading *reading = &readings[side];
        if ((side == SIDE_A ? order > 0 : order < 0) || !reading_next(reading))
            continue;
        sides[side].trace = reading->trace;
        sides[side].selection = &reading->selection;
        sides[side].notes = &reading->own_notes;
    }
    diff_add(diff, sides);
    for (size_t side = 0; side < SIDES; side++) {
        if (!sides[side].trace)
            continue;
        notes_on_health(sides[side].notes, sides[side].trace);
        if (!sides[side].work_steps.count)
            notes_on_windows(sides[side].notes, sides[side].trace, sides[side].selection);
    }
    free(sides);
}

static bool has_more(const struct reading *reading) {
    return reading->next < reading->run.processes.count;
}

static void add_notes(struct notes *into, const char *label, const struct notes *from,
                      size_t processes) {
    for (size_t i = 0; i < from->list.count; i++) {
        char *note = sheet_note(&from->list.items[i], processes);
        notes_say(into, (struct maybe){0}, "%s%s", label, note);
        free(note);
    }
}

static int answer(const struct options *options, const struct diff *diff,
                  struct reading readings[SIDES]) {
    struct gate gate = gate_judge(diff, options->diff.limit);
    struct notes notes = {0};
    struct diff_view view = {.diff = diff,
                             .notes = &notes,
                             .gate = options->diff.gated ? &gate : NULL,
                             .rows = options->top_given ? options->top : ROWS_DEFAULT};
    add_notes(&notes, "", &diff->notes, diff->pairs);
    for (size_t side = 0; side < SIDES; side++) {
        const struct reading *reading = &readings[side];
        const char *path = reading->options->path;
        view.runs[side] = (struct diff_run){path ? path : "gpushim-out", options->diff.steps[side],
                                            &reading->run};
        add_notes(&notes, side ? "B: " : "A: ", &reading->notes, reading->run.processes.count);
    }
    if (options->html_path)
        page_diff(&view, readings, options->html_path);
    else if (options->sheet_format == SHEET_TEXT)
        render_diff_screen(stdout, &view);
    else
        render_diff_sheet(&readings[SIDE_A].sheet, &view);
    notes_free(&notes);
    if (!view.gate || gate.outcome == GATE_PASSED)
        return STATUS_DONE;
    fflush(stdout);
    warning("gate: %s", render_gate(&gate).text);
    return gate.outcome == GATE_FAILED      ? STATUS_GATE_FAILED
           : gate.outcome == GATE_UNDECIDED ? STATUS_UNUSABLE
                                            : STATUS_DONE;
}

int command_diff(const struct options *options) {
    struct options own[SIDES];
    struct reading readings[SIDES];
    check_use(options);
    for (size_t side = 0; side < SIDES; side++) {
        own[side] = options_of(options, side);
        reading_start(&readings[side], &own[side]);
    }
    struct diff *diff =
        diff_new(lesser(readings[SIDE_A].run.processes.count, readings[SIDE_B].run.processes.count),
                 options->diff.warm_up);
    for (size_t side = 0; side < SIDES; side++)
        side_find_traced(&diff->traced_numbers[side], &readings[side].run);
    while (has_more(&readings[SIDE_A]) || has_more(&readings[SIDE_B]))
        add_pair(diff, readings);
    for (size_t side = 0; side < SIDES; side++)
        reading_next(&readings[side]);
    diff_finish(diff);
    int status = answer(options, diff, readings);
    diff_free(diff);
    for (size_t side = 0; side < SIDES; side++)
        reading_stop(&readings[side]);
    return status;
}
