#include "trace/export/render/tree.h"
#include "trace/cli/commands.h"
#include "trace/cli/reading.h"

#include <strings.h>

static struct tree_view view_of(const struct options *options) {
    static const char *const words[] = {
        [PER_STEP] = "step", [PER_STEP_RAN] = "ran", [PER_CALL] = "call", [PER_RUN] = "run"};
    struct tree_view view = {.self = options->self,
                             .match = text_of(options->match),
                             .rows = options->top,
                             .depth = options->depth ? options->depth : SIZE_MAX};
    while (options->per && strcasecmp(options->per, words[view.per]) != 0)
        if (++view.per == COUNT_OF(words))
            fail("--per '%s': expected step, ran, call or run", options->per);
    return view;
}

int command_tree(const struct options *options) {
    static const char *const words[TREE_BY_LIMIT] = {
        [TREE_BY_SCOPE] = "scope", [TREE_BY_CLASS] = "class", [TREE_BY_STACK] = "stack"};
    size_t by = TREE_BY_SCOPE;
    options_by(options, words, TREE_BY_LIMIT, &by, 1);
    struct tree_view view = view_of(options);
    struct reading reading;
    struct tree tree;
    reading_start(&reading, options);
    tree_init(&tree, by);
    tree.without_phases = options->no_phases;
    while (reading_next(&reading)) {
        tree_read(&tree, reading.trace, &reading.selection);
        notes_on_health_of(&reading.own_notes, &reading.selection);
        notes_on_windows(&reading.own_notes, reading.trace, &reading.selection);
    }
    tree_finish(&tree, &reading.notes);
    sheet_begin(&reading.sheet, &reading.run, "scopes");
    if (options->sheet_format == SHEET_TEXT)
        render_tree_screen(stdout, &tree, view, reading.run.processes.count);
    else
        render_tree_rows(&reading.sheet, &tree);
    notes_on_import(&reading.notes, &reading.run);
    sheet_end(&reading.sheet, &reading.run, &reading.notes);
    tree_free(&tree);
    reading_stop(&reading);
    return STATUS_DONE;
}
