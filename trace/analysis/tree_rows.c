// Turns a tree's tallies into rows, with totals and self times.
#include "trace/analysis/tree.h"

#include "trace/analysis/words.h"

#define NO_TALLY SIZE_MAX

// Indexes of tallies, plus 1.
struct family {
    size_t first_child, next_sibling;
};

static size_t parent_of(struct tree *tree, size_t index) {
    struct tree_tally tally = tree->tallies.items[index];
    if (tally.path == PATH_ROOT)
        return NO_TALLY;
    const struct tree_tally *parent =
        tree_tally(tree, tree->paths.list.items[tally.path].parent, tally.phase);
    return (size_t)(parent - tree->tallies.items);
}

// The tallies by their paths, so that each comes after its parent.
static pair_list in_order(struct tree *tree) {
    pair_list order = {0}, scratch = {0};
    for (size_t i = 0; i < tree->tallies.count; i++) {
        parent_of(tree, i);
        *LIST_ADD(order) = (struct pair){tree->tallies.items[i].path, i};
    }
    pairs_sort(&order, &scratch);
    free(scratch.items);
    return order;
}

// Until it is settled, a tally's self host time holds that of its children.
static void settle(struct tree_tally *tally, struct tree_tally *parent, bool async) {
    for (size_t over = 0; over < OVER_LIMIT; over++) {
        struct tree_sums *sums = &tally->sums[over], *outer = parent ? &parent->sums[over] : NULL;
        sums->self_host_ns = floored_difference(sums->host_ns, sums->self_host_ns);
        capped_add(&sums->gpu_ns, sums->self_gpu_ns);
        sums->launched += sums->self_launched;
        if (!outer)
            continue;
        capped_add(&outer->self_host_ns, async ? 0 : sums->host_ns);
        capped_add(&outer->gpu_ns, sums->gpu_ns);
        outer->launched += sums->launched;
    }
}

static struct family *link_families(struct tree *tree) {
    pair_list order = in_order(tree);
    struct family *families = heap_zeroed(order.count, sizeof *families);
    struct tree_tally *tallies = tree->tallies.items;
    for (size_t i = order.count; i-- > 0;) {
        size_t index = order.items[i].value, parent = parent_of(tree, index);
        settle(&tallies[index], parent == NO_TALLY ? NULL : &tallies[parent],
               tree->paths.list.items[tallies[index].path].kind == PATH_ASYNC);
        if (parent == NO_TALLY)
            continue;
        families[index].next_sibling = families[parent].first_child;
        families[parent].first_child = index + 1;
    }
    free(order.items);
    return families;
}

static struct maybe add_row(struct tree *tree, const struct tree_tally *tally,
                            struct maybe parent) {
    bool is_root = tally->path == PATH_ROOT;
    size_t depth = parent.known ? tree->rows.items[parent.value].depth + 1 : 0;
    *LIST_ADD(tree->rows) = (struct tree_row){
        .tally = tally,
        .depth = depth,
        .parent = parent,
        .has_host = !tree->splintered && (!is_root || tally->phase != STEP_PHASE_NONE),
        .has_span = tree->has_gpu && (is_root || tree->by != TREE_BY_STACK),
    };
    return known(tree->rows.count - 1);
}

static void add_rows_under(struct tree *tree, const struct family *families, size_t index,
                           struct maybe row) {
    pair_list path = {0}; // the next child, and the row that it goes under, plus 1
    *LIST_ADD(path) = (struct pair){families[index].first_child, row.known ? row.value + 1 : 0};
    while (path.count) {
        struct pair at = path.items[--path.count];
        if (!at.key)
            continue;
        row = add_row(tree, &tree->tallies.items[at.key - 1], known_if(at.value, at.value - 1));
        *LIST_ADD(path) = (struct pair){families[at.key - 1].next_sibling, at.value};
        *LIST_ADD(path) = (struct pair){families[at.key - 1].first_child, row.value + 1};
    }
    free(path.items);
}

static void keep_only_self(struct tree_tally *tally) {
    for (struct tree_sums *sums = tally->sums; sums < tally->sums + OVER_LIMIT; sums++) {
        sums->gpu_ns = sums->self_gpu_ns;
        sums->span_ns = sums->self_span_ns;
        sums->launched = sums->self_launched;
    }
}

// Where no phase is known, the outermost scopes are the top level.
static void add_phase(struct tree *tree, const struct family *families, enum step_phase phase) {
    size_t index = idmap_find(&tree->keys, phase);
    if (index == IDMAP_ABSENT)
        return;
    struct tree_tally *root = &tree->tallies.items[index];
    for (size_t over = 0; over < OVER_LIMIT; over++)
        capped_add(&tree->gpu_ns[over], root->sums[over].gpu_ns);
    tree->has_phases |= phase != STEP_PHASE_NONE;
    bool has_own = root->sums[OVER_ALL].self_launched;
    if (!tree->has_phases) {
        add_rows_under(tree, families, index, (struct maybe){0});
        keep_only_self(root);
        if (has_own)
            add_row(tree, root, (struct maybe){0});
    } else if (phase != STEP_PHASE_NONE || has_own || families[index].first_child) {
        add_rows_under(tree, families, index, add_row(tree, root, (struct maybe){0}));
    }
}

static void add_notes(const struct tree *tree, struct notes *notes) {
    struct maybe all = {0};
    bool has_modules = false;
    for (size_t i = 0; i < tree->paths.list.count; i++)
        has_modules |= tree->paths.list.items[i].kind == PATH_MODULE;
    if (tree->paths.list.count == 1 && tree->by == TREE_BY_STACK)
        notes_say(notes, all, "No call has a stack; GPUSHIM_RECORD=+stacks records them.");
    else if (tree->paths.list.count == 1)
        notes_say(notes, all,
                  "There are no scopes. NVTX ranges and gpushim_push are recorded by default, and "
                  "PyTorch's operators, modules and labels under GPUSHIM_RECORD=+ops.");
    else if (tree->by == TREE_BY_CLASS && !has_modules)
        notes_say(notes, all, "There are no modules; GPUSHIM_RECORD=+ops records PyTorch's.");
    if (tree->splintered)
        notes_say(notes, all,
                  "--time selects too many pieces, so host times and calls are unknown.");
    if (tree->untimed)
        notes_say(notes, all, "%s with untimed, reversed or absurd times: counted, but in no time.",
                  words_counted(tree->untimed, "GPU record").text);
    if (tree->without_call)
        notes_say(notes, all, "%s with no recorded call, and so in no scope.",
                  words_counted(tree->without_call, "GPU record").text);
    notes_on_paths(notes, &tree->paths, tree->left_out);
}

void tree_finish(struct tree *tree, struct notes *notes) {
    struct family *families = link_families(tree);
    for (unsigned i = 1; i <= STEP_PHASE_LIMIT; i++)
        add_phase(tree, families, i % STEP_PHASE_LIMIT);
    free(families);
    add_notes(tree, notes);
}

void notes_on_paths(struct notes *notes, const struct paths *paths, uint64_t left_out) {
    if (left_out)
        notes_say(notes, (struct maybe){0},
                  "%s lay too deep or among too many, and went into those around them.",
                  words_counted(left_out, "scope").text);
    if (paths->full)
        notes_say(notes, (struct maybe){0},
                  "There are too many distinct scopes or stacks: the later ones are shown as "
                  "(other), or in their parents. Select fewer steps to see them.");
}

struct text tree_name(const struct tree *tree, const struct tree_row *row) {
    const struct tree_tally *tally = row->tally;
    if (tally->path != PATH_ROOT)
        return paths_text(&tree->paths, tree->paths.list.items[tally->path].word);
    if (tally->phase != STEP_PHASE_NONE)
        return text_of(words_phase(tally->phase));
    return text_of(tree->has_phases            ? "(no phase)"
                   : tree->by == TREE_BY_STACK ? "(no stack)"
                                               : "(no scope)");
}

struct tree_figures tree_figures(const struct tree *tree, const struct tree_row *row,
                                 enum tree_per per) {
    const struct tree_sums *sums = &row->tally->sums[per <= PER_STEP_RAN ? OVER_STEPS : OVER_ALL];
    const uint64_t counts[] = {[PER_STEP] = tree->steps,
                               [PER_STEP_RAN] = row->tally->steps,
                               [PER_CALL] = row->has_host ? sums->calls : 0,
                               [PER_RUN] = 1};
    uint64_t host = row->has_host ? counts[per] : 0, gpu = tree->has_gpu ? counts[per] : 0;
    uint64_t timed = sums->launched && !sums->gpu_ns ? 0 : gpu;
    uint64_t self_timed = sums->self_launched && !sums->self_gpu_ns ? 0 : gpu;
    return (struct tree_figures){
        .calls = ratio_of(sums->calls, host, 1000),
        .host_ns = mean_of(sums->host_ns, host),
        .gpu_ns = mean_of(sums->gpu_ns, timed),
        .span_ns = mean_of(sums->span_ns, row->has_span ? timed : 0),
        .self_host_ns = mean_of(sums->self_host_ns, host),
        .self_gpu_ns = mean_of(sums->self_gpu_ns, self_timed),
        .self_span_ns = mean_of(sums->self_span_ns, tree->by != TREE_BY_STACK ? self_timed : 0),
    };
}
