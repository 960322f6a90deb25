#include "trace/export/page/page.h"

#include "trace/export/output.h"

// The build puts this file together, with trace/export/page/web/assemble.sh.
extern const char page_start[];
__asm__(".pushsection .rodata\n"
        "page_start: .incbin \"page-start.html\"\n"
        ".byte 0\n"
        ".popsection");

FILE *page_open(const char *path) {
    FILE *page = output_open(path);
    fputs(page_start, page);
    return page;
}

void page_finish(FILE *page) {
    fputs("</body>\n</html>\n", page);
    output_finish(page);
}

struct sheet page_part(FILE *page, const char *name, struct trim trim) {
    fprintf(page, "<script type=\"application/json\" data-part=\"%s\">", name);
    return sheet_on(trim_open(page, trim), SHEET_JSON);
}

void page_end_part(FILE *page, struct sheet *part) {
    fclose(part->out);
    fputs("</script>\n", page);
}

struct weighed {
    double weight;
    size_t row;
};

static int heavier_first(const void *left, const void *right) {
    const struct weighed *a = left, *b = right;
    return a->weight > b->weight ? -1 : a->weight < b->weight ? 1 : order_of(a->row, b->row);
}

// A row weighs its share of the GPU's time or of the host's, and no less than a row under it.
static struct weighed *weigh_rows(const struct tree *tree) {
    const struct tree_row *rows = tree->rows.items;
    struct weighed *all = heap_zeroed(tree->rows.count, sizeof *all);
    double host_ns = 1, gpu_ns = 1 + (double)tree->gpu_ns[OVER_ALL];
    for (size_t i = 0; i < tree->rows.count; i++)
        host_ns += rows[i].parent.known ? 0 : (double)rows[i].tally->sums[OVER_ALL].host_ns;
    for (size_t i = tree->rows.count; i-- > 0;) {
        const struct tree_sums *sums = &rows[i].tally->sums[OVER_ALL];
        double own = (double)sums->gpu_ns / gpu_ns + (double)sums->host_ns / host_ns;
        all[i] = (struct weighed){own > all[i].weight ? own : all[i].weight, i};
        if (rows[i].parent.known && all[rows[i].parent.value].weight < all[i].weight)
            all[rows[i].parent.value].weight = all[i].weight;
    }
    qsort(all, tree->rows.count, sizeof *all, heavier_first);
    return all;
}

size_t page_prune_tree(struct tree *tree, size_t most) {
    size_t count = tree->rows.count;
    if (count <= most)
        return 0;
    struct weighed *ranked = weigh_rows(tree);
    struct maybe *places = heap_zeroed(count, sizeof *places);
    for (size_t i = 0; i < most; i++)
        places[ranked[i].row].known = true;
    tree->rows.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!places[i].known)
            continue;
        struct tree_row row = tree->rows.items[i];
        if (row.parent.known)
            row.parent = places[row.parent.value];
        places[i].value = tree->rows.count;
        tree->rows.items[tree->rows.count++] = row;
    }
    free(places);
    free(ranked);
    return count - most;
}
