// The report page as a file: what web/ holds, and then named parts of JSON, which its script draws.
// Parts of one name make a list. Main thread.
#ifndef GPUSHIM_EXPORT_PAGE_PAGE_H
#define GPUSHIM_EXPORT_PAGE_PAGE_H

#include "trace/analysis/tree.h"
#include "trace/export/page/trim.h"
#include "trace/export/render/sheet.h"

// As output_open and output_finish.
FILE *page_open(const char *path);
void page_finish(FILE *page);

// A part is one JSON object, written to the sheet. One is open at a time.
struct sheet page_part(FILE *page, const char *name, struct trim trim);
void page_end_part(FILE *page, struct sheet *part);

// Keeps the `most` heaviest rows of a finished tree, each with those above it. Returns how many
// went; their time stays in their parents' totals.
size_t page_prune_tree(struct tree *tree, size_t most);

#endif
