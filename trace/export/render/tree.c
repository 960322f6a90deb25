// The screen gets the rows with the greatest shares of GPU or host time, and says what it left out.
#include "trace/export/render/tree.h"

#include "trace/analysis/words.h"
#include "trace/export/render/screen.h"

#include <string.h>

enum { FIGURES_COLUMNS = 39, INDENT_LIMIT = 20, WHOLE = 1 << 30 };

// What a share is divided by, when rows compete for the screen.
enum { HOST_DISCOUNT = 8, OPERATOR_DISCOUNT = 2, INNER_DISCOUNT = 16 };

struct line {
    uint64_t weight;     // its share, of WHOLE; no more than that of any row around it
    struct maybe holder; // the nearest row around it that is not folded
    size_t depth;
    bool folded; // a frame that tells nothing, so that the rows in it move up
    bool in_match, wanted, shown;

    size_t shown_inside, hidden_inside; // of the rows that it holds
    uint64_t hidden_gpu_ns, hidden_host_ns;
};

struct page {
    FILE *out;
    const struct tree *tree;
    struct tree_view view;
    enum tree_over over;
    struct line *lines; // one for each row, and a last one that holds the top level
    size_t hidden;
};

static const struct tree_sums *sums_of(const struct page *page, size_t row) {
    return &page->tree->rows.items[row].tally->sums[page->over];
}

static struct line *holder_of(const struct page *page, size_t row) {
    struct maybe holder = page->lines[row].holder;
    return &page->lines[holder.known ? holder.value : page->tree->rows.count];
}

static bool is_match(const struct page *page, size_t row) {
    struct text name = tree_name(page->tree, &page->tree->rows.items[row]),
                match = page->view.match;
    return !match.size || memmem(name.data, name.size, match.data, match.size);
}

// Rows with no time in the steps are not wanted in a view of the steps.
static void place_rows(struct page *page) {
    const struct tree *tree = page->tree;
    for (size_t i = 0; i < tree->rows.count; i++) {
        const struct tree_row *row = &tree->rows.items[i];
        bool nested = row->parent.known;
        const struct line *parent = &page->lines[row->parent.value];
        struct line *line = &page->lines[i];
        bool matches = is_match(page, i), sought = matches && page->view.match.size;
        line->folded = tree->by == TREE_BY_STACK && row->tally->path != PATH_ROOT && !sought &&
                       !paths_frame_tells(&tree->paths, row->tally->path) &&
                       (nested || tree->paths.list.items[row->tally->path].children);
        line->holder = nested && parent->folded ? parent->holder : row->parent;
        line->depth = nested ? parent->depth + !parent->folded : 0;
        line->in_match = matches || (nested && parent->in_match);
        line->wanted = line->in_match &&
                       (sums_of(page, i)->calls || (row->has_host && sums_of(page, i)->host_ns) ||
                        sums_of(page, i)->launched);
    }
    for (size_t i = tree->rows.count; i-- > 0;)
        holder_of(page, i)->wanted |= page->lines[i].wanted;
}

// Modules and labels tell more than the operators in them, and those more than the operators that
// they call in turn.
static uint64_t discount_of(const struct paths *paths, uint32_t index) {
    const struct path *path = &paths->list.items[index];
    if (path->kind != PATH_OPERATOR && path->kind != PATH_AUTOGRAD)
        return 1;
    return paths->list.items[path->parent].op ? INNER_DISCOUNT : OPERATOR_DISCOUNT;
}

static void weigh_rows(struct page *page) {
    const struct tree *tree = page->tree;
    uint64_t all_host_ns = 0;
    for (size_t i = 0; i < tree->rows.count; i++)
        if (tree->rows.items[i].has_host)
            all_host_ns = greater(all_host_ns, sums_of(page, i)->host_ns);
    page->lines[tree->rows.count].weight = WHOLE;
    for (size_t i = 0; i < tree->rows.count; i++) {
        uint32_t path = tree->rows.items[i].tally->path;
        uint64_t gpu = ratio_of(sums_of(page, i)->gpu_ns, tree->gpu_ns[page->over], WHOLE).value;
        uint64_t host = ratio_of(sums_of(page, i)->host_ns, all_host_ns, WHOLE).value;
        uint64_t weight = greater(gpu, host / HOST_DISCOUNT) / discount_of(&tree->paths, path);
        page->lines[i].weight =
            path == PATH_ROOT ? WHOLE : lesser(weight, holder_of(page, i)->weight);
    }
}

static void choose_rows(struct page *page) {
    pair_list order = {0}, scratch = {0};
    size_t count = page->tree->rows.count;
    for (size_t i = 0; i < count; i++)
        if (page->lines[i].wanted && !page->lines[i].folded &&
            page->lines[i].depth < page->view.depth)
            *LIST_ADD(order) = (struct pair){WHOLE - page->lines[i].weight, i};
    pairs_sort(&order, &scratch);
    for (size_t i = 0; i < lesser(order.count, page->view.rows); i++)
        page->lines[order.items[i].value].shown = true;
    free(order.items);
    free(scratch.items);
    for (size_t i = 0; i < count; i++) {
        struct line *holder = holder_of(page, i);
        holder->shown_inside += page->lines[i].shown;
        if (page->lines[i].shown || page->lines[i].folded || !page->lines[i].wanted)
            continue;
        page->hidden++;
        holder->hidden_inside++;
        capped_add(&holder->hidden_gpu_ns, sums_of(page, i)->gpu_ns);
        capped_add(&holder->hidden_host_ns, sums_of(page, i)->host_ns);
    }
}

static void print_cells(const struct page *page, const char *const cells[5], size_t depth,
                        const char *name) {
    fprintf(page->out, "%6s %7s %7s %7s %6s  %*s%s\n", cells[0], cells[1], cells[2], cells[3],
            cells[4], (int)lesser(2 * depth, INDENT_LIMIT), "", name);
}

// At most six columns.
static struct words words_calls(uint64_t thousandths) {
    struct words words;
    double calls = (double)thousandths / 1000;
    if (calls >= 99999.5)
        snprintf(words.text, sizeof words.text, calls < 99999.5e3 ? "%.0fk" : "%.0fM",
                 calls / (calls < 99999.5e3 ? 1e3 : 1e6));
    else if (thousandths % 1000 == 0 || calls >= 99.95)
        words = words_count((thousandths + 500) / 1000);
    else
        snprintf(words.text, sizeof words.text, "%.3g", calls);
    return words;
}

// A module goes without the part of its path that the row around it has, and with its class.
static char *name_of(const struct page *page, size_t index) {
    const struct paths *paths = &page->tree->paths;
    const struct tree_row *row = &page->tree->rows.items[index];
    const struct path *path = &paths->list.items[row->tally->path];
    struct text name = tree_name(page->tree, row), class = paths_text(paths, path->detail);
    struct text outer = paths_text(paths, paths->list.items[path->parent].module);
    if (path->kind == PATH_MODULE && outer.size && name.size > outer.size + 1 &&
        name.data[outer.size] == '.' && memcmp(name.data, outer.data, outer.size) == 0)
        name = (struct text){name.data + outer.size + 1, name.size - outer.size - 1};
    char *own = text_printable(name);
    if (!class.size || text_equal(class, name))
        return own;
    char *kind = text_printable(class), *both = heap_printf("%s (%s)", own, kind);
    free(own);
    free(kind);
    return both;
}

static struct words words_of_gpu_share(const struct page *page, struct maybe time_ns,
                                       uint64_t sum_ns) {
    return words_share(sum_ns, time_ns.known ? page->tree->gpu_ns[page->over] : 0);
}

// Otherwise a mark on the holder is enough.
static bool has_line_for_hidden(const struct page *page, const struct line *holder) {
    bool is_top = holder == &page->lines[page->tree->rows.count];
    return holder->hidden_inside && holder->shown_inside &&
           (is_top || holder->hidden_gpu_ns > page->tree->gpu_ns[page->over] / 100);
}

static void print_row(const struct page *page, size_t index) {
    const struct line *line = &page->lines[index];
    struct tree_figures figures =
        tree_figures(page->tree, &page->tree->rows.items[index], page->view.per);
    if (page->view.per == PER_CALL)
        figures.calls = tree_figures(page->tree, &page->tree->rows.items[index], PER_RUN).calls;
    bool self = page->view.self;
    struct maybe gpu_ns = self ? figures.self_gpu_ns : figures.gpu_ns;
    struct words share = words_of_gpu_share(
        page, gpu_ns, self ? sums_of(page, index)->self_gpu_ns : sums_of(page, index)->gpu_ns);
    struct words gpu = words_maybe(words_time, gpu_ns),
                 calls = words_maybe(words_calls, figures.calls);
    struct words span = words_maybe(words_time, self ? figures.self_span_ns : figures.span_ns);
    struct words host = words_maybe(words_time, self ? figures.self_host_ns : figures.host_ns);
    const char *mark = line->hidden_inside && !has_line_for_hidden(page, line) ? " +" : "";
    size_t width =
        screen_columns(page->out) - FIGURES_COLUMNS - lesser(2 * line->depth, INDENT_LIMIT);
    char *whole = name_of(page, index),
         *clipped = screen_clip(text_of(whole), width - strlen(mark));
    char *name = heap_printf("%s%s", clipped, mark);
    print_cells(page, (const char *[]){share.text, gpu.text, span.text, host.text, calls.text},
                line->depth, name);
    free(name);
    free(clipped);
    free(whole);
}

// Their times add up only where all have the same divisor, and include all that is in them.
static void print_hidden(const struct page *page, const struct line *holder, size_t depth) {
    if (!has_line_for_hidden(page, holder))
        return;
    uint64_t count = page->view.per == PER_STEP ? page->tree->steps : page->view.per == PER_RUN;
    struct maybe all_ns = known_if(page->tree->has_gpu, holder->hidden_gpu_ns);
    struct words share = words_of_gpu_share(page, all_ns, all_ns.value);
    struct words gpu = words_maybe(words_time, mean_of(all_ns.value, all_ns.known ? count : 0));
    struct words host = words_maybe(words_time, mean_of(holder->hidden_host_ns, count));
    char *name = heap_printf("(%s more)", words_count(holder->hidden_inside).text);
    print_cells(page, (const char *[]){share.text, gpu.text, "", host.text, ""}, depth, name);
    free(name);
}

// Ends the rows that hold `last`, up to the one that holds the next.
static void close_rows(const struct page *page, struct maybe last, struct maybe holder) {
    while (last.known && (!holder.known || last.value != holder.value)) {
        const struct line *line = &page->lines[last.value];
        print_hidden(page, line, line->depth + 1);
        last = line->holder;
    }
}

static void print_rows(const struct page *page) {
    struct maybe last = {0};
    print_cells(page, (const char *[]){"share", "GPU", "span", "host", "calls"}, 0,
                page->tree->by == TREE_BY_STACK ? "frame" : "scope");
    for (size_t i = 0; i < page->tree->rows.count; i++) {
        if (!page->lines[i].shown)
            continue;
        close_rows(page, last, page->lines[i].holder);
        print_row(page, i);
        last = known(i);
    }
    close_rows(page, last, (struct maybe){0});
    print_hidden(page, &page->lines[page->tree->rows.count], 0);
}

static void print_title(const struct page *page, size_t processes) {
    static const char *const titles[] = {[PER_STEP] = "Means for a step",
                                         [PER_STEP_RAN] = "Means for a step in which each ran",
                                         [PER_CALL] = "Means for a call",
                                         [PER_RUN] = "Totals"};
    fprintf(page->out, "%s%s", titles[page->view.per], page->view.self ? ", self" : "");
    if (page->over == OVER_STEPS)
        fprintf(page->out, ", over %s", words_counted(page->tree->steps, "traced step").text);
    if (processes > 1)
        fprintf(page->out, " of %s", words_counted(processes, "process").text);
    fputs("\n\n", page->out);
}

static void print_legend(const struct page *page) {
    const struct tree *tree = page->tree;
    uint64_t outside_ns = tree->gpu_ns[OVER_ALL] - tree->gpu_ns[page->over];
    putc('\n', page->out);
    screen_wrap(
        page->out, "", 0,
        tree->by == TREE_BY_STACK
            ? "GPU is the sum of the work launched; host and calls are of a frame's CUDA calls. "
              "Library frames show only where stacks part."
            : "GPU is the sum of the work launched, and span runs from its start to its end.");
    if (page->hidden)
        screen_say(page->out, "Hidden",
                   "%s, under + and (more): see --top, --depth, --match%s or --json.",
                   words_counted(page->hidden, "row").text,
                   tree->by == TREE_BY_SCOPE ? ", --by class" : "");
    if (outside_ns)
        screen_say(page->out, "Left out", "%s of GPU time (%s) outside those steps: see --per run.",
                   words_time(outside_ns).text,
                   words_share(outside_ns, tree->gpu_ns[OVER_ALL]).text);
}

void render_tree_screen(FILE *out, const struct tree *tree, struct tree_view view,
                        size_t processes) {
    if (view.per <= PER_STEP_RAN && !tree->steps)
        view.per = PER_RUN;
    struct page page = {.out = out,
                        .tree = tree,
                        .view = view,
                        .over = view.per <= PER_STEP_RAN ? OVER_STEPS : OVER_ALL,
                        .lines = heap_zeroed(tree->rows.count + 1, sizeof *page.lines)};
    place_rows(&page);
    weigh_rows(&page);
    choose_rows(&page);
    print_title(&page, processes);
    if (page.lines[tree->rows.count].shown_inside)
        print_rows(&page);
    else
        fputs(view.match.size ? "No scope matches.\n" : "Nothing was recorded.\n", out);
    if (tree->rows.count)
        print_legend(&page);
    free(page.lines);
}
