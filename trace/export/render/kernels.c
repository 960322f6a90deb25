#include "trace/export/render/kernels.h"

#include "trace/analysis/words.h"
#include "trace/export/render/render.h"
#include "trace/export/render/screen.h"
#include "trace/export/render/shorten.h"

#include <inttypes.h>
#include <string.h>

enum { NAME_LEAST = 32, MORE_INDENT = 9, MORE_BYTES = 400, FRAMES_SHOWN = 6, COPIES_SHOWN = 6 };

struct columns {
    int count, name;
    bool range; // with the longest
    bool all_keys, estimates;
};

static struct columns columns_for(FILE *out, struct words count, bool range) {
    size_t width = greater(5, strlen(count.text));
    size_t name = greater(NAME_LEAST, screen_columns(out) - (range ? 36 : 27) - width);
    return (struct columns){.count = (int)width, .name = (int)name, .range = range};
}

static void print_cells(FILE *out, struct columns columns, const char *const cells[6]) {
    fprintf(out, "%6s %8s %*s %8s ", cells[0], cells[1], columns.count, cells[2], cells[3]);
    if (columns.range)
        fprintf(out, "%8s ", cells[4]);
    fprintf(out, " %s\n", cells[5]);
}

static void print_row(FILE *out, struct columns columns, const struct kernel_row *row,
                      uint64_t all_ns, const char *name) {
    struct words share = words_share(row->total_ns, row->timed ? all_ns : 0);
    struct words total = words_maybe(words_time, known_if(row->timed, row->total_ns));
    struct words count = words_count(row->count);
    struct words mean = words_maybe(words_time, mean_of(row->total_ns, row->timed));
    struct words longest = words_maybe(words_time, known_if(row->timed, row->max_ns));
    print_cells(
        out, columns,
        (const char *[]){share.text, total.text, count.text, mean.text, longest.text, name});
}

static struct words words_marked(struct whole_run whole, struct words figure) {
    struct words words;
    snprintf(words.text, sizeof words.text, "%s%.62s", whole.estimated ? "~" : "", figure.text);
    return words;
}

static struct words words_margin(struct whole_run whole) {
    struct words words = {"-"};
    if (whole.estimated && whole.margin_ns.known && whole.total_ns.value) {
        double percent = 100 * (double)whole.margin_ns.value / (double)whole.total_ns.value;
        snprintf(words.text, sizeof words.text, "+-%.*f%%", percent < 99.95, percent);
    }
    return words;
}

static void print_sums(FILE *out, struct columns columns, const struct group_table *table,
                       const struct kernel_row *row, const struct scaled *added, const char *name) {
    if (!columns.estimates) {
        print_row(out, columns, row, table->all_ns, name);
        return;
    }
    struct whole_run whole = scaled_whole_run(row, added);
    struct words share =
        words_share(whole.total_ns.value, row->timed ? group_table_all_ns(table) : 0);
    struct words total = words_marked(whole, words_maybe(words_time, whole.total_ns));
    struct words count = words_marked(whole, words_count(whole.count));
    struct words margin = words_margin(whole);
    struct words traced = words_maybe(words_time, known_if(row->timed, row->total_ns));
    print_cells(
        out, columns,
        (const char *[]){share.text, total.text, count.text, margin.text, traced.text, name});
}

static void print_heading(FILE *out, struct columns columns, const char *last) {
    print_cells(out, columns,
                (const char *[]){"share", "total", "count", columns.estimates ? "95%" : "mean",
                                 columns.estimates ? "traced" : "max", last});
}

static void print_rest(FILE *out, struct columns columns, const struct kernel_row *rest,
                       uint64_t all_ns, size_t rows) {
    char *name = heap_printf("(%s)", words_counted(rows, "other").text);
    if (rows)
        print_row(out, columns, rest, all_ns, name);
    free(name);
}

void render_top_kernels(FILE *out, const struct kernel_table *table, size_t shown) {
    struct columns columns = columns_for(out, words_count(table->count), false);
    struct kernel_row rest = {0};
    shown = lesser(shown, table->rows.count);
    struct text *names = heap_zeroed(shown, sizeof *names);
    for (size_t i = 0; i < shown; i++)
        names[i] = table->rows.items[i].name;
    char **shorts = shorten_names(names, shown, (size_t)columns.name);
    print_heading(out, columns, "kernel");
    for (size_t i = 0; i < shown; i++) {
        print_row(out, columns, &table->rows.items[i], table->total_ns, shorts[i]);
        free(shorts[i]);
    }
    for (size_t i = shown; i < table->rows.count; i++)
        kernels_add_row(&rest, &table->rows.items[i]);
    print_rest(out, columns, &rest, table->total_ns, table->rows.count - shown);
    free(shorts);
    free(names);
}

// A kernel's name may stand in many rows, and must look the same in each. They go by their keys.
struct short_names {
    struct idmap keys;
    char **list;
};

static struct short_names shorten_shown(const struct group_table *table, size_t shown,
                                        size_t width) {
    struct short_names shorts = {0};
    struct text *names = heap_zeroed(shown, sizeof *names);
    ARRAY_EACH (const struct group, group, table->rows.items, shown)
        if (group->keys[BY_NAME])
            names[idmap_add(&shorts.keys, group->keys[BY_NAME])] = group->sums.name;
    shorts.list = shorten_names(names, shorts.keys.keys.count, width);
    free(names);
    return shorts;
}

static void free_short_names(struct short_names *shorts) {
    for (size_t i = 0; i < shorts->keys.keys.count; i++)
        free(shorts->list[i]);
    free(shorts->list);
    idmap_free(&shorts->keys);
}

static struct words words_sizes(const uint32_t sizes[3]) {
    struct words words = {0};
    size_t count = sizes[2] > 1 ? 3 : sizes[1] > 1 ? 2 : 1;
    for (size_t i = 0, at = 0; i < count; i++)
        at += (size_t)snprintf(words.text + at, sizeof words.text - at, "%s%" PRIu32, i ? "x" : "",
                               sizes[i]);
    return words;
}

static char *say_launch(const struct launch_shape *shape) {
    return heap_printf("grid %s, block %s, %s regs, %s shared, occupancy %s",
                       words_sizes(shape->grid).text, words_sizes(shape->block).text,
                       words_maybe(words_count, known_if(shape->registers, shape->registers)).text,
                       words_bytes(shape->shared_bytes).text,
                       words_share(shape->occupancy, shape->occupancy ? 100000 : 0).text);
}

// A new printable string. A stack is left to lines of its own.
static char *say_key(const struct groups *groups, const struct group *group, enum group_by by,
                     const struct short_names *shorts) {
    uint32_t key = group->keys[by];
    if (!key)
        return heap_printf("(no %s)", group_by_words[by]);
    if (by == BY_NAME && shorts)
        return heap_printf("%s", shorts->list[idmap_find(&shorts->keys, key)]);
    if (by == BY_LAUNCH)
        return say_launch(groups_launch(groups, key));
    if (by == BY_STREAM) {
        uint64_t stream = groups->streams.keys.items[key - 1];
        return heap_printf("GPU %" PRIu64 " stream %" PRIu32, stream >> 32, (uint32_t)stream);
    }
    if (by == BY_STACK)
        return heap_printf("%s", "");
    return screen_clip(render_group_word(groups, group, by), MORE_BYTES);
}

// The innermost frames that tell something, and at least one of the job's own.
static void print_stack(FILE *out, const struct paths *paths, uint32_t innermost) {
    size_t shown = 0;
    bool own_shown = false;
    for (uint32_t at = innermost; at != PATH_ROOT; at = paths->list.items[at].parent) {
        const struct path *path = &paths->list.items[at];
        bool is_needed = (path->own && !own_shown) || (path->parent == PATH_ROOT && !shown);
        if (!is_needed && (shown >= FRAMES_SHOWN || !paths_frame_tells(paths, at)))
            continue;
        own_shown |= path->own;
        char *frame = screen_clip(paths_text(paths, paths->list.items[at].word),
                                  screen_columns(out) - MORE_INDENT - 5);
        fprintf(out, "%*s%s %s\n", MORE_INDENT, "", shown++ ? "from" : "  at", frame);
        free(frame);
    }
}

// A new string: the keys from `first` on. A copy has no `shorts`, and no use for a kernel's name,
// class and launch.
static char *say_keys(const struct groups *groups, const struct group *group, size_t first,
                      const struct short_names *shorts) {
    const struct grouping *grouping = &groups->grouping;
    char *line = heap_printf("%s", "");
    for (const size_t *by = grouping->by + first; by < grouping->by + grouping->by_count; by++) {
        if ((*by == BY_STACK && group->keys[*by]) ||
            (!shorts && *by != BY_STREAM && *by < BY_PHASE))
            continue;
        char *key = say_key(groups, group, *by, shorts);
        char *longer = heap_printf("%s%s%s", line, *line ? " | " : "", key);
        free(key);
        free(line);
        line = longer;
    }
    return line;
}

// What found no room on the row's own line.
static void print_more_keys(FILE *out, const struct groups *groups, const struct group *group,
                            size_t first, const struct short_names *shorts) {
    char *line = say_keys(groups, group, first, shorts);
    if (*line)
        screen_wrap(out, "", MORE_INDENT, line);
    free(line);
    print_stack(out, &groups->paths, group->keys[BY_STACK]);
}

static void print_details(FILE *out, const struct groups *groups, struct group *group) {
    struct spread spread = distribution_spread(&group->durations_ns);
    const struct launch_shape *shape = groups_launch(groups, group->main_shape);
    if (spread.count)
        screen_say(out, "", "min %s, median %s, p90 %s, p99 %s%s",
                   words_time(spread.least.value).text, words_time(spread.median.value).text,
                   words_time(spread.p90.value).text, words_time(spread.p99.value).text,
                   spread.estimated ? " (estimated)" : "");
    if (!shape || grouping_has(&groups->grouping, BY_LAUNCH))
        return;
    char *launch = say_launch(shape);
    screen_say(out, "", "%s", launch);
    free(launch);
    if (group->shapes > 1)
        screen_say(out, "", "(the costliest of %s; --by name,launch lists them)",
                   words_counted(group->shapes, "launch shape").text);
}

static struct words words_place(const struct groups *groups, const struct group *group) {
    struct words words = {0};
    if (groups->grouping.period)
        snprintf(words.text, sizeof words.text, "[%" PRIu32 "] ", group->place);
    return words;
}

// All keys stand in the last column if all rows' fit there, and otherwise just the first.
static void print_group(FILE *out, struct columns columns, const struct groups *groups,
                        struct group *group, const struct short_names *shorts) {
    const struct grouping *grouping = &groups->grouping;
    char *key = columns.all_keys ? say_keys(groups, group, 0, shorts)
                                 : say_key(groups, group, grouping->by[0], shorts);
    char *whole = heap_printf("%s%s", words_place(groups, group).text, key);
    char *name = screen_clip(text_of(whole), (size_t)columns.name);
    size_t said = columns.all_keys ? grouping->by_count
                                   : grouping->by[0] == BY_NAME || strcmp(name, whole) == 0;
    print_sums(out, columns, &groups->kernels, &group->sums, group->added, name);
    print_more_keys(out, groups, group, said, shorts);
    if (grouping->in_detail)
        print_details(out, groups, group);
    free(name);
    free(whole);
    free(key);
}

static bool all_keys_fit(const struct groups *groups, size_t shown,
                         const struct short_names *shorts, size_t width) {
    bool fit = true;
    for (size_t i = 0; i < shown && fit; i++) {
        char *keys = say_keys(groups, &groups->kernels.rows.items[i], 0, shorts);
        fit = strlen(keys) <= width;
        free(keys);
    }
    return fit;
}

static void print_title(FILE *out, const struct groups *groups) {
    const struct group_table *table = &groups->kernels;
    const struct grouping *grouping = &groups->grouping;
    bool just_names = grouping->by[0] == BY_NAME && grouping->by_count == 1 && !grouping->period;
    struct whole_run whole = scaled_whole_run(&table->matched, &table->matched_added);
    struct words margin = words_margin(whole);
    fprintf(out, "%s %s %s, %s in %s",
            words_marked(whole, words_counted(whole.count, "kernel")).text,
            just_names ? "under" : "in",
            words_counted(table->rows.count, just_names ? "name" : "group").text,
            words_marked(whole, words_maybe(words_time, whole.total_ns)).text,
            step_cover_has_holes(&groups->cover) ? "the covered part of the run" : "all");
    if (margin.text[1])
        fprintf(out, " (%s)", margin.text);
    fputs("\n\n", out);
}

static struct words words_heading(const struct grouping *grouping) {
    struct words words = {0};
    for (size_t i = 0, at = 0; i < grouping->by_count && at < NAME_LEAST - 12; i++)
        at += (size_t)snprintf(words.text + at, sizeof words.text - at, "%s%s", i ? " | " : "",
                               grouping->by[i] == BY_NAME ? "kernel"
                                                          : group_by_words[grouping->by[i]]);
    return words;
}

static struct columns columns_of(FILE *out, const struct groups *groups,
                                 const struct group_table *table) {
    struct whole_run whole = scaled_whole_run(&table->matched, &table->matched_added);
    struct columns columns = columns_for(out, words_marked(whole, words_count(whole.count)), true);
    columns.estimates = groups->grouping.estimates;
    return columns;
}

static void print_others(FILE *out, struct columns columns, const struct group_table *table,
                         size_t shown) {
    struct kernel_row rest = {0};
    struct scaled added = {0};
    for (size_t i = shown; i < table->rows.count; i++) {
        kernels_add_row(&rest, &table->rows.items[i].sums);
        scaled_merge(&added, table->rows.items[i].added);
    }
    char *name = heap_printf("(%s)", words_counted(table->rows.count - shown, "other").text);
    if (shown < table->rows.count)
        print_sums(out, columns, table, &rest, &added, name);
    free(name);
}

static void print_kernels(FILE *out, struct groups *groups, size_t shown) {
    struct group_table *table = &groups->kernels;
    const struct grouping *grouping = &groups->grouping;
    struct columns columns = columns_of(out, groups, table);
    size_t place_width = grouping->period ? strlen(words_count(grouping->period).text) + 3 : 0;
    shown = lesser(shown, table->rows.count);
    size_t width = (size_t)columns.name - place_width;
    struct short_names shorts = shorten_shown(table, shown, greater(NAME_LEAST, width));
    columns.all_keys = all_keys_fit(groups, shown, &shorts, width);
    print_title(out, groups);
    print_heading(out, columns, words_heading(grouping).text);
    for (size_t i = 0; i < shown; i++)
        print_group(out, columns, groups, &table->rows.items[i], &shorts);
    print_others(out, columns, table, shown);
    free_short_names(&shorts);
}

// In decimal units, as links and memories are rated.
static struct words words_bandwidth(uint64_t bytes_per_second) {
    struct words words;
    bool giga = bytes_per_second >= 999500000;
    double rate = (double)bytes_per_second / (giga ? 1e9 : 1e6);
    snprintf(words.text, sizeof words.text, "%.*f %s", rate < 9.995 ? 2 : rate < 99.95, rate,
             giga ? "GB/s" : "MB/s");
    return words;
}

static void print_copy(FILE *out, const struct groups *groups, struct group *group) {
    struct words bandwidth = words_maybe(words_bandwidth, group_bandwidth(group));
    char *name = heap_printf("%s%s", words_place(groups, group).text, group->sums.name.data);
    char *clipped = screen_clip(text_of(name), screen_columns(out) - 44);
    fprintf(out, "%8s %11s %9s %11s  %s\n",
            words_maybe(words_time, known_if(group->sums.timed, group->sums.total_ns)).text,
            words_count(group->sums.count).text,
            words_maybe(words_bytes, known_if(group->bytes, group->bytes)).text, bandwidth.text,
            clipped);
    free(clipped);
    free(name);
    print_more_keys(out, groups, group, 0, NULL);
    if (groups->grouping.in_detail)
        print_details(out, groups, group);
}

static void print_copies(FILE *out, struct groups *groups, size_t shown) {
    struct group_table *table = &groups->copies;
    fprintf(out, "%8s %11s %9s %11s  %s\n", "total", "count", "bytes", "bandwidth", "copy");
    for (size_t i = 0; i < lesser(shown, table->rows.count); i++)
        print_copy(out, groups, &table->rows.items[i]);
    if (shown < table->rows.count)
        fprintf(out, "%44s(%s; see --copies)\n", "",
                words_counted(table->rows.count - shown, "other").text);
}

static void print_estimated_copies(FILE *out, struct groups *groups, size_t shown) {
    struct group_table *table = &groups->copies;
    struct columns columns = columns_of(out, groups, table);
    shown = lesser(shown, table->rows.count);
    print_heading(out, columns, "copy");
    for (struct group *group = table->rows.items; group < table->rows.items + shown; group++) {
        char *name = heap_printf("%s%s", words_place(groups, group).text, group->sums.name.data);
        char *clipped = screen_clip(text_of(name), (size_t)columns.name);
        print_sums(out, columns, table, &group->sums, group->added, clipped);
        print_more_keys(out, groups, group, 0, NULL);
        free(clipped);
        free(name);
    }
    print_others(out, columns, table, shown);
}

static void print_cover(FILE *out, const struct step_cover *cover) {
    char *sentence = step_cover_sentence(cover);
    screen_say(out, "Estimate", "%s%s", sentence, cover->estimated ? " ~ marks estimates." : "");
    putc('\n', out);
    free(sentence);
}

void render_groups_screen(FILE *out, struct groups *groups, size_t shown, bool only_copies) {
    bool has_kernels = !only_copies && groups->kernels.matched.count,
         has_copies = groups->copies.matched.count;
    if (groups->grouping.estimates)
        print_cover(out, &groups->cover);
    if (has_kernels)
        print_kernels(out, groups, shown);
    else if (!only_copies || !has_copies)
        fprintf(out, "No %s %s.\n", only_copies ? "copies" : "kernels",
                groups->grouping.match.size ? "match" : "were recorded");
    if (has_copies && !only_copies)
        putc('\n', out);
    if (has_copies)
        (groups->grouping.estimates ? print_estimated_copies : print_copies)(
            out, groups, only_copies ? shown : lesser(shown, COPIES_SHOWN));
    if (has_kernels && !groups->grouping.in_detail)
        fputs("\n--match TEXT adds percentiles and occupancy, and --by groups in other ways.\n"
              "--json and --csv give every kernel, with its whole name.\n",
              out);
}
