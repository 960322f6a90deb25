// `sweep` as text. Values and paths are never cut, so a line may be wider than the screen.
#include "trace/export/render/sweep.h"

#include "trace/analysis/step_cost.h"
#include "trace/export/render/screen.h"

#include <inttypes.h>
#include <string.h>

struct column {
    const char *head;
    enum figure figure;
};

static const struct column columns[] = {{"step", FIGURE_MEAN},
                                        {"forward", FIGURE_FORWARD},
                                        {"backward", FIGURE_BACKWARD},
                                        {"allocated", FIGURE_ALLOCATED},
                                        {"reserved", FIGURE_RESERVED}};

enum { FIGURE_COLUMNS = 9 };

struct layout {
    const struct standings *standings;
    int number_width;
    int *widths;        // by variable; 0 for one that is not shown
    uint64_t processes; // the most of any row
    int label_width;    // of all before the times
    bool has_figures, has_ties, has_gpu;
};

static char *cell_of(const struct grid *grid, size_t config, size_t variable) {
    char *value = grid_shown(grid, config, variable);
    char *cell = text_printable(text_of(!value ? "-" : *value ? value : "\"\""));
    free(value);
    return cell;
}

static struct layout lay_out(const struct standings *standings) {
    const struct grid *grid = standings->grid;
    struct layout layout = {.standings = standings,
                            .number_width = snprintf(NULL, 0, "%zu", standings->rows.count),
                            .widths = heap_zeroed(grid->variables.count, sizeof *layout.widths),
                            .has_figures = standings->rows.items[0].score.known};
    for (size_t i = 0; i < grid->variables.count; i++) {
        size_t width = strlen(grid->variables.items[i].name);
        for (size_t config = 0; config < standings->rows.count; config++) {
            char *cell = cell_of(grid, config, i);
            width = greater(width, strlen(cell));
            free(cell);
        }
        layout.widths[i] = grid->variables.items[i].implied ? 0 : (int)width;
        layout.label_width += layout.widths[i] ? 2 + layout.widths[i] : 0;
    }
    for (size_t i = 0; i < standings->rows.count; i++)
        layout.processes = greater(layout.processes, standings->rows.items[i].trial.processes);
    layout.label_width += layout.number_width + (standings->per.known ? 1 + FIGURE_COLUMNS : 0);
    return layout;
}

static void print_head(FILE *out, const struct layout *layout) {
    const struct grid *grid = layout->standings->grid;
    fprintf(out, "%*s", layout->number_width, "#");
    for (size_t i = 0; i < grid->variables.count; i++)
        if (layout->widths[i])
            fprintf(out, "  %-*s", layout->widths[i], grid->variables.items[i].name);
    if (layout->standings->per.known)
        fprintf(out, " %*s", FIGURE_COLUMNS, "each");
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        fprintf(out, " %*s", FIGURE_COLUMNS, columns[i].head);
    fputs("  against 1\n", out);
}

static void print_figure(FILE *out, struct estimate estimate, enum unit unit) {
    struct maybe rounded = known_if(estimate.known, (uint64_t)(estimate.value + 0.5));
    fprintf(out, " %*s", FIGURE_COLUMNS,
            words_maybe(unit == UNIT_SIZE ? words_bytes : words_time, rounded).text);
}

static void print_comparison(FILE *out, struct layout *layout, size_t index) {
    const struct standing *row = &layout->standings->rows.items[index];
    const struct change *change = &row->from_best;
    if (change->verdict == VERDICT_UNFAIR)
        fputs("  unlike", out);
    else if (index && change->a.value > 0)
        fprintf(out, "  %+.1f%%", 100 * change_size(change) / change->a.value);
    size_t tied = change->verdict == VERDICT_SAME              ? 1
                  : row->from_previous.verdict == VERDICT_SAME ? index
                                                               : 0;
    if (tied)
        fprintf(out, " ~%zu", tied);
    else if (change->verdict == VERDICT_TOO_FEW)
        fputs(" ?", out);
    layout->has_ties |= tied || change->verdict == VERDICT_TOO_FEW;
}

static void print_gpu_line(FILE *out, struct layout *layout, const struct gpu_times *gpu) {
    const struct maybe times_ns[] = {gpu->step_ns, gpu->forward_ns, gpu->backward_ns};
    fprintf(out, "%*s", layout->label_width, "GPU");
    for (size_t i = 0; i < COUNT_OF(times_ns); i++)
        fprintf(out, " %*s", FIGURE_COLUMNS, words_maybe(words_time, times_ns[i]).text);
    fprintf(out, "  in %s", words_counted(gpu->steps, "traced step").text);
    if (gpu->rank.known && layout->processes > 1)
        fprintf(out, " of rank %" PRIu64, gpu->rank.value);
    putc('\n', out);
    layout->has_gpu = true;
}

static void print_row(FILE *out, struct layout *layout, size_t index) {
    const struct standings *standings = layout->standings;
    const struct standing *row = &standings->rows.items[index];
    fprintf(out, "%*zu", layout->number_width, index + 1);
    for (size_t i = 0; i < standings->grid->variables.count; i++) {
        char *cell = cell_of(standings->grid, row->config, i);
        if (layout->widths[i])
            fprintf(out, "  %-*s", layout->widths[i], cell);
        free(cell);
    }
    if (row->trial.status != TRIAL_OK) {
        fprintf(out, "   %s\n", trial_statuses[row->trial.status].what);
        return;
    }
    if (standings->per.known)
        print_figure(out, row->score, UNIT_TIME);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        print_figure(out, row->trial.figures.of[columns[i].figure],
                     figure_kinds[columns[i].figure].unit);
    print_comparison(out, layout, index);
    putc('\n', out);
    if (row->trial.figures.gpu.steps)
        print_gpu_line(out, layout, &row->trial.figures.gpu);
}

static void print_basis(FILE *out, const struct layout *layout) {
    const struct standings *standings = layout->standings;
    const struct trial_figures *best = &standings->rows.items[0].trial.figures;
    bool several = layout->processes > 1;
    const char *stage = words_stage(best->stage);
    screen_say(
        out, "Times",
        "means on the host%s, which may run ahead of the GPU: forward and backward "
        "may be just the time to launch their work. Row 1 has %s%s%s, %s, after %s of warm-up.",
        several ? " of the slowest rank" : "", words_counted(best->steps, "step").text,
        stage ? " of stage " : "", stage ? stage : "", step_cost_words(best->cost).text,
        words_count(best->warm_up).text);
    screen_say(out, "GPU", "%s",
               layout->has_gpu ? "the kernels and copies that each launched, summed"
                               : "for its times, trace some steps after warm-up: `--steps 20+5`");
    screen_say(out, "Memory", "the peak after warm-up%s", several ? ", of any one rank" : "");
    if (standings->per.known)
        screen_say(out, "Each", "step time divided by %s, which sets the order",
                   standings->grid->variables.items[standings->per.value].name);
    if (layout->has_ties)
        screen_say(out, "Noise", "~N is within noise of row N; ? has too few steps to tell");
}

static void print_path(FILE *out, const char *label, const char *path) {
    char *printable = text_printable(text_of(path));
    fprintf(out, "%-*s%s\n", SCREEN_LABEL_COLUMNS, label, printable);
    free(printable);
}

static void print_failure(FILE *out, const struct standing *row, size_t index) {
    char label[32];
    snprintf(label, sizeof label, "Row %zu ", index + 1);
    screen_say(out, label, "%s: %s", trial_statuses[row->trial.status].what, row->trial.cause.text);
    print_path(out, "", row->log_path);
}

void render_sweep_screen(FILE *out, const struct standings *standings) {
    struct layout layout = lay_out(standings);
    print_head(out, &layout);
    for (size_t i = 0; i < standings->rows.count; i++)
        print_row(out, &layout, i);
    putc('\n', out);
    if (layout.has_figures) {
        print_basis(out, &layout);
        print_path(out, "Row 1", standings->rows.items[0].folder);
    }
    for (size_t i = 0; i < standings->rows.count; i++)
        if (standings->rows.items[i].trial.status != TRIAL_OK)
            print_failure(out, &standings->rows.items[i], i);
    free(layout.widths);
}
