// `gpushim tree`: every row in JSON and CSV, and the heaviest on the screen. Main thread.
#ifndef GPUSHIM_EXPORT_RENDER_TREE_H
#define GPUSHIM_EXPORT_RENDER_TREE_H

#include "trace/analysis/tree.h"
#include "trace/export/render/sheet.h"

struct tree_view {
    enum tree_per per;
    bool self;
    struct text match; // with no data, any
    size_t rows, depth;
};

void render_tree_screen(FILE *out, const struct tree *tree, struct tree_view view,
                        size_t processes);
void render_tree_rows(struct sheet *sheet, const struct tree *tree);

#endif
