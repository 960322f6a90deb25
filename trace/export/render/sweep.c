// `sweep` as JSON and CSV.
#include "trace/export/render/sweep.h"

#include "trace/analysis/step_cost.h"
#include "trace/export/render/diff.h"

#include <string.h>

const struct meaning trial_statuses[TRIAL_STATUSES] = {
    [TRIAL_OK] = {"ok", "done"},
    [TRIAL_NO_STEPS] = {"no_steps", "no steps"},
    [TRIAL_NO_CUDA] = {"no_cuda", "used no CUDA"},
    [TRIAL_OUT_OF_MEMORY] = {"out_of_memory", "out of GPU memory"},
    [TRIAL_OUT_OF_HOST_MEMORY] = {"out_of_host_memory", "out of host memory"},
    [TRIAL_HANG] = {"hang", "hung"},
    [TRIAL_TIMEOUT] = {"timeout", "timed out"},
    [TRIAL_KILLED] = {"killed", "killed"},
    [TRIAL_FAILED] = {"failed", "failed"},
    [TRIAL_CANNOT_START] = {"cannot_start", "could not start"},
    [TRIAL_UNREADABLE] = {"unreadable", "unreadable traces"},
};

struct words render_sweep_news(const struct standing *row) {
    const struct trial *trial = &row->trial;
    const char *earlier = row->resumed ? ", in an earlier sweep" : "";
    struct words news;
    if (trial->status == TRIAL_OK)
        snprintf(news.text, sizeof news.text, "%.20s a step%s",
                 words_time((uint64_t)trial->figures.of[FIGURE_MEAN].value).text, earlier);
    else
        snprintf(news.text, sizeof news.text, "%s%s", trial_statuses[trial->status].what, earlier);
    return news;
}

// JSON leaves out a variable that is unset, and CSV has an empty cell.
static void write_row(struct sheet *sheet, const struct grid *grid, size_t config,
                      const char *group, const struct field *rest, size_t rest_count) {
    struct field *fields = heap_zeroed(grid->variables.count + rest_count, sizeof *fields);
    size_t own = 0;
    for (size_t i = 0; i < grid->variables.count; i++) {
        char *value = grid_shown(grid, config, i);
        if (value || sheet->format == SHEET_CSV)
            fields[own++] = (struct field)TEXT_FIELD(
                heap_printf("%s%s", group, grid->variables.items[i].name), text_of(value));
    }
    for (size_t i = 0; i < rest_count; i++)
        fields[own + i] = rest[i];
    sheet_whole_row(sheet, fields, own + rest_count);
    for (size_t i = 0; i < own; i++) {
        free((char *)fields[i].key);
        free((char *)fields[i].text.data);
    }
    free(fields);
}

static void print_config(FILE *out, const struct grid *grid, size_t config) {
    for (size_t i = 0; i < grid->variables.count; i++) {
        char *value = grid_shown(grid, config, i);
        if (!value)
            continue;
        char *printable = text_printable(text_of(value));
        fprintf(out, "%s%s=%s", i ? "  " : "", grid->variables.items[i].name, printable);
        free(printable);
        free(value);
    }
    putc('\n', out);
}

void render_sweep_grid(struct sheet *sheet, const struct grid *grid) {
    if (sheet->format == SHEET_JSON) {
        json_object(&sheet->json, NULL);
        json_list(&sheet->json, "configs");
    }
    for (size_t config = 0; config < grid_size(grid); config++) {
        if (sheet->format == SHEET_TEXT)
            print_config(sheet->out, grid, config);
        else
            write_row(sheet, grid, config, "", NULL, 0);
    }
    if (sheet->format == SHEET_JSON) {
        json_end_list(&sheet->json);
        json_end_object(&sheet->json);
    }
}

static struct field estimate_field(const char *key, struct estimate estimate) {
    return real_field(key, estimate.known, estimate.value, false);
}

static struct field percent_field(const char *key, const struct change *change) {
    bool fair = change->verdict > VERDICT_UNFAIR && change->a.value > 0;
    return real_field(key, fair, fair ? 100 * change_size(change) / change->a.value : 0, true);
}

static void write_standing(struct sheet *sheet, const struct standings *standings, size_t index) {
    const struct standing *row = &standings->rows.items[index];
    const struct trial *trial = &row->trial;
    const struct trial_figures *figures = &trial->figures;
    const struct ending *ending = &trial->ending;
    bool ok = trial->status == TRIAL_OK;
    struct words tracing = step_cost_words(figures->cost);
    const struct field fields[] = {
        MAYBE_FIELD("place", known_if(ok, index + 1)),
        TEXT_FIELD("status", text_of(trial_statuses[trial->status].key)),
        TEXT_FIELD("cause", text_of(ok ? NULL : trial->cause.text)),
        estimate_field("step_ns", figures->of[FIGURE_MEAN]),
        estimate_field("step_median_ns", figures->of[FIGURE_MEDIAN]),
        estimate_field("step_per_ns", standings->per.known ? row->score : (struct estimate){0}),
        estimate_field("forward_ns", figures->of[FIGURE_FORWARD]),
        estimate_field("backward_ns", figures->of[FIGURE_BACKWARD]),
        estimate_field("optimizer_ns", figures->of[FIGURE_OPTIMIZER]),
        estimate_field("sync_ns", figures->of[FIGURE_WAITING]),
        MAYBE_FIELD("gpu.step_ns", figures->gpu.step_ns),
        MAYBE_FIELD("gpu.forward_ns", figures->gpu.forward_ns),
        MAYBE_FIELD("gpu.backward_ns", figures->gpu.backward_ns),
        MAYBE_FIELD("gpu.optimizer_ns", figures->gpu.optimizer_ns),
        MAYBE_FIELD("gpu.steps", known_if(ok, figures->gpu.steps)),
        MAYBE_FIELD("gpu.rank", figures->gpu.rank),
        estimate_field("peak_allocated_bytes", figures->of[FIGURE_ALLOCATED]),
        estimate_field("peak_reserved_bytes", figures->of[FIGURE_RESERVED]),
        percent_field("against_best.percent", &row->from_best),
        TEXT_FIELD("against_best.verdict", text_of(verdict_keys[row->from_best.verdict])),
        percent_field("against_previous.percent", &row->from_previous),
        TEXT_FIELD("against_previous.verdict", text_of(verdict_keys[row->from_previous.verdict])),
        MAYBE_FIELD("steps", known_if(ok, figures->steps)),
        MAYBE_FIELD("warm_up", known_if(ok, figures->warm_up)),
        TEXT_FIELD("tracing", text_of(ok ? tracing.text : NULL)),
        TEXT_FIELD("stage", text_of(words_stage(figures->stage))),
        MAYBE_FIELD("processes", known_if(trial->status != TRIAL_UNREADABLE, trial->processes)),
        MAYBE_FIELD("slowest_rank", figures->slowest_rank),
        MAYBE_FIELD("exit_status", known_if(ending->kind == ENDING_EXIT, ending->code)),
        MAYBE_FIELD("signal", known_if(ending->kind == ENDING_SIGNAL, ending->code)),
        MAYBE_FIELD("wall_ns", known_if(ending->wall_ns, ending->wall_ns)),
        FLAG_FIELD("resumed", row->resumed),
        TEXT_FIELD("folder", text_of(row->folder)),
        TEXT_FIELD("log", text_of(row->log_path))};
    write_row(sheet, standings->grid, row->config, "config.", fields, COUNT_OF(fields));
}

// The arguments are masked together, since one may say that the next is a secret.
static void write_command(struct json *json, char *const *command) {
    LIST(char) joined = {0};
    for (; *command; command++)
        for (size_t i = 0, length = strlen(*command); i <= length; i++)
            *LIST_ADD(joined) = (*command)[i];
    json_list(json, "command");
    if (joined.count) {
        struct text masked = text_masked((struct text){joined.items, (uint32_t)joined.count - 1});
        for (const char *at = masked.data; at <= masked.data + masked.size; at += strlen(at) + 1)
            json_string(json, NULL, at);
        free((char *)masked.data);
    }
    json_end_list(json);
    free(joined.items);
}

static void begin_json(struct json *json, const struct standings *standings) {
    const struct grid *grid = standings->grid;
    json_object(json, NULL);
    write_command(json, standings->command);
    json_list(json, "variables");
    for (size_t i = 0; i < grid->variables.count; i++)
        if (!grid->variables.items[i].implied)
            json_string(json, NULL, grid->variables.items[i].name);
    json_end_list(json);
    json_string(json, "per",
                standings->per.known ? grid->variables.items[standings->per.value].name : NULL);
    json_string(json, "clock", "host");
    json_list(json, "results");
}

void render_sweep(struct sheet *sheet, const struct standings *standings) {
    if (sheet->format == SHEET_JSON)
        begin_json(&sheet->json, standings);
    if (sheet->format == SHEET_TEXT)
        render_sweep_screen(sheet->out, standings);
    for (size_t i = 0; sheet->format != SHEET_TEXT && i < standings->rows.count; i++)
        write_standing(sheet, standings, i);
    sheet_end(sheet, &(struct run){0}, &standings->notes);
}
