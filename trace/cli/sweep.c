// Runs a job once for each configuration that has no result yet, and lists them all.
#include "trace/export/render/sweep.h"
#include "trace/cli/commands.h"
#include "trace/cli/run.h"
#include "trace/cli/sweep_store.h"
#include "trace/export/output.h"
#include "trace/export/page/page.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef LIST(char *) string_list;

struct campaign {
    const struct options *options;
    struct settings settings;
    struct grid grid;
    struct standings standings;
    char *shim;
};

static void free_strings(char **strings) {
    for (char **string = strings; *string; string++)
        free(*string);
    free((void *)strings);
}

// The configuration's own variables come first. What it leaves unset is not inherited either.
static char **environment_of(const struct grid *grid, size_t config, size_t *own_variables) {
    string_list entries = {0};
    for (size_t i = 0; i < grid->variables.count; i++) {
        const char *value = grid_value(grid, config, i);
        if (value)
            *LIST_ADD(entries) = heap_printf("%s=%s", grid->variables.items[i].name, value);
    }
    *own_variables = entries.count;
    for (char **entry = environ; *entry; entry++)
        if (!grid_find(grid, (struct text){*entry, (uint32_t)strcspn(*entry, "=")}).known)
            *LIST_ADD(entries) = heap_printf("%s", *entry);
    *LIST_ADD(entries) = NULL;
    return entries.items;
}

static char **command_of(const struct grid *grid, size_t config, char *const *typed) {
    string_list arguments = {0};
    for (; *typed; typed++)
        *LIST_ADD(arguments) = grid_fill(grid, config, *typed);
    *LIST_ADD(arguments) = NULL;
    return arguments.items;
}

static void complain_once(void *context, bool fatal, const char *message) {
    if (fatal)
        fail("--set: %s", message);
    if (*(const size_t *)context == 0)
        warning("--set: %s", message);
}

static void check_swept_settings(const struct grid *grid) {
    static struct settings settings;
    if (grid_find(grid, text_of("GPUSHIM_DIR")).known)
        fail("--set cannot vary GPUSHIM_DIR: each configuration gets a folder under --dir");
    for (size_t config = 0, own; config < grid_size(grid); config++) {
        char **environment = environment_of(grid, config, &own), *inherited = environment[own];
        environment[own] = NULL;
        settings_load(&settings, environment, complain_once, &config);
        environment[own] = inherited;
        free_strings(environment);
    }
}

static struct text plain_path(const char *path) {
    while (strncmp(path, "./", 2) == 0)
        path += 2;
    struct text plain = text_of(path);
    while (plain.size > 1 && plain.data[plain.size - 1] == '/')
        plain.size--;
    return plain;
}

// The page is written last, which is too late to learn that it can't be. The sweep's own folder
// may be yet to make.
static void check_page(const struct options *options, const char *root) {
    const char *path = options->html_path;
    if (options->sheet_format != SHEET_TEXT || options->dry_run)
        fail("--html writes a page of results; give it without --json, --csv and --dry-run");
    output_check_link(path);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        fail("cannot write %s: %s", path, strerror(EISDIR));
    char *copy = heap_printf("%s", path);
    const char *place = exists ? path : dirname(copy);
    bool in_root = text_is(plain_path(root), plain_path(place).data);
    if (strcmp(path, "-") != 0 && !in_root && access(place, W_OK) != 0)
        fail("cannot write %s: %s", path, strerror(errno));
    free(copy);
}

static void plan(struct campaign *campaign) {
    const struct options *options = campaign->options;
    for (size_t i = 0; i < options->sweep.set_count; i++)
        grid_add_set(&campaign->grid, options->sweep.sets[i]);
    if (options->sweep.devices)
        grid_add_layouts(&campaign->grid, options->sweep.devices);
    if (!campaign->grid.axes.count)
        fail("sweep needs something to vary: --set NAME=a,b or --tensor-parallel N");
    if (!options->job && !options->dry_run)
        fail("sweep needs a job: gpushim sweep [flags] -- CMD...; --dry-run needs none");
    run_check_settings(&campaign->settings);
    if (campaign->settings.capture == CAPTURE_OFF)
        fail("GPUSHIM_CAPTURE is off, so a sweep would measure nothing; give --capture watch");
    check_swept_settings(&campaign->grid);
    campaign->standings = (struct standings){.grid = &campaign->grid, .command = options->job};
    if (options->per)
        standings_divide_by(&campaign->standings, options->per);
}

static void read_trial(const void *context, void *result) {
    trial_read(result, context);
}

static void read_row(const struct options *options, struct standing *row, struct ending ending) {
    struct trial_sources sources = {row->folder, row->log_path, &options->filter,
                                    options->diff.warm_up};
    row->trial = (struct trial){.ending = ending, .status = TRIAL_UNREADABLE};
    if (!keeper_apart(read_trial, &sources, &row->trial, sizeof row->trial))
        sentence_add(&row->trial.cause, "`gpushim verify` on its folder says why");
}

static _Noreturn void end_by_signal(int number) {
    warning("interrupted; the same command goes on from here");
    signal(number, SIG_DFL);
    raise(number);
    _exit(STATUS_UNUSABLE);
}

static void tell(const struct campaign *campaign, const struct standing *row, const char *news) {
    if (campaign->settings.log < LOG_INFO)
        return;
    char *label = grid_label(&campaign->grid, row->config);
    char *printable = text_printable(text_of(label));
    fprintf(stderr, "gpushim: %zu of %zu, %s: %s\n", row->config + 1, grid_size(&campaign->grid),
            printable, news);
    free(printable);
    free(label);
}

static void fill_row(const struct campaign *campaign, struct standing *row,
                     const struct kept_job *job, const char *recipe) {
    const struct options *options = campaign->options;
    struct ending ending;
    if (!options->fresh && store_load(job, recipe, &ending)) {
        read_row(options, row, ending);
        row->resumed = !options->retry || row->trial.status == TRIAL_OK;
        if (row->resumed)
            return;
    }
    uint64_t *stamps = store_prepare(job);
    tell(campaign, row, "running");
    int interruption = keeper_run(job, &ending);
    if (interruption)
        end_by_signal(interruption);
    store_save(job, recipe, &ending, stamps);
    read_row(options, row, ending);
}

static void try_config(struct campaign *campaign, size_t config) {
    size_t own_variables;
    struct kept_job job = {.command = command_of(&campaign->grid, config, campaign->options->job),
                           .environment = environment_of(&campaign->grid, config, &own_variables),
                           .shim = campaign->shim,
                           .timeout_ns = campaign->options->sweep.timeout_ns};
    char *label = grid_label(&campaign->grid, config), *recipe = store_recipe(&job, own_variables);
    struct standing *row = LIST_ADD(campaign->standings.rows);
    row->config = config;
    job.folder = row->folder = store_folder(campaign->settings.dir, label, recipe);
    job.log_path = row->log_path = heap_printf("%s/output.log", row->folder);
    int turn = store_take_turn(campaign->settings.dir);
    output_make_folder_in(campaign->settings.dir, job.folder);
    fill_row(campaign, row, &job, recipe);
    close(turn);
    tell(campaign, row, render_sweep_news(row).text);
    free(recipe);
    free(label);
    free_strings(job.command);
    free_strings(job.environment);
}

static void write_page(const struct standings *standings, const char *path) {
    FILE *page = page_open(path);
    struct sheet part = page_part(page, "sweep", (struct trim){0});
    render_sweep(&part, standings);
    page_end_part(page, &part);
    page_finish(page);
    output_announce(path);
}

// Tracing slows a job, and the figures need none.
static void run_all(struct campaign *campaign) {
    campaign->shim = run_find_shim();
    if (!settings_lookup(environ, "GPUSHIM_CAPTURE") && setenv("GPUSHIM_CAPTURE", "watch", 1) != 0)
        fail_without_memory();
    for (size_t config = 0; config < grid_size(&campaign->grid); config++)
        try_config(campaign, config);
    standings_finish(&campaign->standings);
    free(campaign->shim);
}

int command_sweep(const struct options *options) {
    static struct campaign campaign;
    campaign.options = options;
    plan(&campaign);
    if (options->html_path)
        check_page(options, campaign.settings.dir);
    if (!options->dry_run)
        run_all(&campaign);
    struct sheet sheet = sheet_on(stdout, options->sheet_format);
    if (options->dry_run)
        render_sweep_grid(&sheet, &campaign.grid);
    else if (options->html_path)
        write_page(&campaign.standings, options->html_path);
    else
        render_sweep(&sheet, &campaign.standings);
    standings_free(&campaign.standings);
    grid_free(&campaign.grid);
    return STATUS_DONE;
}
