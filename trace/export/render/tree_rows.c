#include "trace/export/render/tree.h"

#include "trace/analysis/words.h"

#define TIME_FIELDS(group, figures)                                \
    MAYBE_FIELD(group "host_ns", (figures).host_ns),               \
        MAYBE_FIELD(group "gpu_ns", (figures).gpu_ns),             \
        MAYBE_FIELD(group "span_ns", (figures).span_ns),           \
        MAYBE_FIELD(group "self_host_ns", (figures).self_host_ns), \
        MAYBE_FIELD(group "self_gpu_ns", (figures).self_gpu_ns),   \
        MAYBE_FIELD(group "self_span_ns", (figures).self_span_ns)

static const char *kind_of(const struct tree *tree, const struct tree_tally *tally) {
    static const char *const kinds[PATH_KIND_LIMIT] = {
        [PATH_NONE] = "none",     [PATH_NVTX] = "nvtx",         [PATH_LABEL] = "label",
        [PATH_MODULE] = "module", [PATH_AUTOGRAD] = "autograd", [PATH_OPERATOR] = "operator",
        [PATH_ASYNC] = "async",   [PATH_FRAME] = "frame"};
    bool is_phase = tally->path == PATH_ROOT && tally->phase != STEP_PHASE_NONE;
    return is_phase ? "phase" : kinds[tree->paths.list.items[tally->path].kind];
}

static void write_row(struct sheet *sheet, const struct tree *tree, const struct tree_row *row,
                      size_t id) {
    const struct tree_tally *tally = row->tally;
    struct tree_figures all = tree_figures(tree, row, PER_RUN),
                        call = tree_figures(tree, row, PER_CALL);
    struct tree_figures step = tree_figures(tree, row, PER_STEP),
                        ran = tree_figures(tree, row, PER_STEP_RAN);
    struct text path = paths_spell(&tree->paths, tally->path);
    const struct field fields[] = {
        NUMBER_FIELD("id", id),
        MAYBE_FIELD("parent", row->parent),
        NUMBER_FIELD("depth", row->depth),
        TEXT_FIELD("name", tree_name(tree, row)),
        TEXT_FIELD("kind", text_of(kind_of(tree, tally))),
        TEXT_FIELD("class", paths_text(&tree->paths, tree->paths.list.items[tally->path].detail)),
        TEXT_FIELD("phase", text_of(words_phase(tally->phase))),
        TEXT_FIELD("path", path),
        MAYBE_FIELD("calls", known_if(row->has_host, tally->sums[OVER_ALL].calls)),
        MAYBE_FIELD("launched", known_if(tree->has_gpu, tally->sums[OVER_ALL].launched)),
        TIME_FIELDS("", all),
        TIME_FIELDS("per_call.", call),
        NUMBER_FIELD("per_step.steps", tree->steps),
        THOUSANDTHS_FIELD("per_step.calls", step.calls),
        TIME_FIELDS("per_step.", step),
        NUMBER_FIELD("per_step_ran.steps", tally->steps),
        THOUSANDTHS_FIELD("per_step_ran.calls", ran.calls),
        TIME_FIELDS("per_step_ran.", ran),
    };
    sheet_whole_row(sheet, fields, COUNT_OF(fields));
    free((char *)path.data);
}

void render_tree_rows(struct sheet *sheet, const struct tree *tree) {
    if (sheet->format == SHEET_CSV) {
        sheet->skip_row = true;
        write_row(sheet, tree, &(struct tree_row){.tally = &(struct tree_tally){.path = PATH_ROOT}},
                  0);
    }
    for (size_t i = 0; i < tree->rows.count; i++)
        write_row(sheet, tree, &tree->rows.items[i], i);
}
