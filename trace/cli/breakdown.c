#include "trace/export/render/breakdown.h"
#include "trace/cli/commands.h"
#include "trace/cli/reading.h"

#include <strings.h>

enum { SCREEN_ROWS = 8 };

struct listing {
    struct reading reading;
    struct breakdown_page page;
    bool lists_steps;
    uint64_t steps;
};

static void take_step(void *context, const struct step_spent *step) {
    struct listing *listing = context;
    struct reading *reading = &listing->reading;
    listing->steps++;
    if (reading->sheet.format == SHEET_TEXT)
        render_breakdown_page_step(&listing->page, reading->trace->rank, step);
    else if (listing->lists_steps)
        render_breakdown_step(&reading->sheet, reading->trace->rank, step);
}

static void note_doubts(struct notes *notes, const struct breakdown *breakdown) {
    const struct maybe all = {0};
    if (breakdown->untimed)
        notes_say(notes, all, "GPU work with no usable time is left out, so it looks idle: %s.",
                  words_counted(breakdown->untimed, "record").text);
    if (breakdown->unanswered)
        notes_say(notes, all, "Idle time has no known cause after a launch with no GPU record: %s.",
                  words_counted(breakdown->unanswered, "call").text);
    if (breakdown->disordered)
        notes_say(notes, all, "GPU work that came far out of order is counted only in part: %s.",
                  words_counted(breakdown->disordered, "record").text);
}

static bool wants_totals(const char *per) {
    if (per && strcasecmp(per, "step") != 0 && strcasecmp(per, "run") != 0)
        fail("--per '%s': expected step or run", per);
    return per && strcasecmp(per, "run") == 0;
}

int command_breakdown(const struct options *options) {
    static const char *const words[BREAKDOWN_TABLES] = {[BREAKDOWN_STEPS] = "step",
                                                        [BREAKDOWN_DEVICES] = "device",
                                                        [BREAKDOWN_PATH] = "path",
                                                        [BREAKDOWN_BLOCKERS] = "blocker"};
    size_t table = BREAKDOWN_TABLES;
    options_by(options, words, BREAKDOWN_TABLES, &table, 1);
    bool whole = table == BREAKDOWN_TABLES;
    struct listing listing = {
        .page = {.out = stdout,
                 .table = table,
                 .totals = wants_totals(options->per),
                 .rows = whole && !options->top_given ? SCREEN_ROWS : options->top},
        .lists_steps = whole || table == BREAKDOWN_STEPS};
    struct reading *reading = &listing.reading;
    struct breakdown breakdown;
    reading_start(reading, options);
    breakdown_init(&breakdown);
    render_breakdown_begin(&reading->sheet, &reading->run, table);
    while (reading_next(reading)) {
        breakdown_read(&breakdown, reading->trace, &reading->selection,
                       &(struct spent_visitor){take_step, &listing, NULL});
        notes_on_health_of(&reading->own_notes, &reading->selection);
        notes_on_windows(&reading->own_notes, reading->trace, &reading->selection);
    }
    breakdown_finish(&breakdown);
    note_doubts(&reading->notes, &breakdown);
    bool only_steps = table == BREAKDOWN_STEPS || (whole && options->sheet_format == SHEET_CSV);
    if (only_steps && !listing.steps && breakdown.devices.count)
        notes_say(&reading->notes, (struct maybe){0},
                  "No step has GPU work; --by device has the totals.");
    if (options->sheet_format == SHEET_TEXT)
        render_breakdown_page(&listing.page, &breakdown);
    else
        render_breakdown_rest(&reading->sheet, &breakdown, table);
    sheet_end(&reading->sheet, &reading->run, &reading->notes);
    breakdown_free(&breakdown);
    reading_stop(reading);
    return STATUS_DONE;
}
