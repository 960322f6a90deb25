// Explains what was not traced, from the settings that the job had and from how far it got.
#include "trace/analysis/notes.h"

#include "trace/analysis/words.h"

#include <inttypes.h>

enum { SHORT_WINDOWS_NAMED = 4 };

static const char without_steps[] =
    "Trace by time with GPUSHIM_TIME=30s+5s, or set GPUSHIM_STEP_ON to what ends a step.";

static const char *meta_or(const struct trace *trace, const char *key, const char *otherwise) {
    struct text value = catalog_meta(&trace->catalog, key);
    return value.data ? value.data : otherwise;
}

static bool has_step_rule(const struct trace *trace) {
    struct text source = catalog_meta(&trace->catalog, "step_source");
    return source.data && !text_is(source, "none") && !text_is(source, "auto");
}

static const char *step_rule(const struct trace *trace) {
    return meta_or(trace, "setting.GPUSHIM_STEP_ON", meta_or(trace, "step_source", "auto"));
}

static bool is_left_out(const struct trace *trace) {
    const struct settings *settings = &trace->catalog.settings;
    if (settings->rank_choice == RANKS_LOCAL0)
        return text_number(catalog_meta(&trace->catalog, "local_rank")).value != 0;
    return settings->rank_choice == RANKS_LISTED &&
           !spans_contain(&settings->ranks, trace->rank.value);
}

// The earliest start after `reached` among the spans.
static struct maybe first_unreached(const struct spans *spans, uint64_t reached) {
    uint64_t first = FOREVER;
    for (size_t i = 0; i < spans->count; i++)
        if (spans->items[i].first > reached)
            first = lesser(first, spans->items[i].first);
    return known_if(first != FOREVER, first);
}

static void note_step_windows(struct notes *notes, struct trace *trace) {
    const char *asked = meta_or(trace, "setting.GPUSHIM_STEPS", "");
    uint64_t finished = steps_finished(trace);
    struct maybe step = first_unreached(&trace->catalog.settings.steps, finished);
    if (!step.known)
        return;
    if (!finished)
        notes_say(notes, trace->rank,
                  "The window of GPUSHIM_STEPS=%s never opened: no step was found%s%s. %s", asked,
                  has_step_rule(trace) ? " by GPUSHIM_STEP_ON=" : "",
                  has_step_rule(trace) ? step_rule(trace) : "", without_steps);
    else
        notes_say(notes, trace->rank,
                  "The window at step %" PRIu64 " (GPUSHIM_STEPS=%s) never opened: the job "
                  "finished %s by GPUSHIM_STEP_ON=%s.",
                  step.value, asked, words_counted(finished, "step").text, step_rule(trace));
}

static bool has_stage_window(const struct windows *windows, enum stage stage) {
    for (size_t i = 0; i < windows->pieces.count; i++)
        if (windows->pieces.items[i].stage == stage)
            return true;
    return false;
}

static void note_stage_windows(struct notes *notes, const struct trace *trace) {
    for (enum stage stage = STAGE_PREFILL; stage <= STAGE_DECODE; stage++)
        if (trace->catalog.settings.stages[stage].count && !trace->health.dropped_segments &&
            !has_stage_window(&trace->catalog.windows, stage))
            notes_say(notes, trace->rank,
                      "The %s window never opened: no step that it asks for was found. "
                      "GPUSHIM_STAGE_ON can say what marks a stage; GPUSHIM_TIME needs none.",
                      words_stage(stage));
}

static void note_time_windows(struct notes *notes, const struct trace *trace) {
    struct maybe life_ns = coverage_life_ns(trace);
    struct maybe time_ns = first_unreached(&trace->catalog.settings.time, life_ns.value);
    if (life_ns.known && time_ns.known)
        notes_say(notes, trace->rank,
                  "The window at %s (GPUSHIM_TIME=%s) never opened: the trace ends %s after CUDA "
                  "started.",
                  words_time(time_ns.value).text, meta_or(trace, "setting.GPUSHIM_TIME", ""),
                  words_time(life_ns.value).text);
}

static void note_no_window(struct notes *notes, const struct trace *trace) {
    const struct settings *settings = &trace->catalog.settings;
    struct text capture = catalog_meta(&trace->catalog, "capture");
    if (trace->imported && !trace->catalog.start_ns.known)
        notes_say(notes, trace->rank, "The file holds no events.");
    else if (trace->health.dropped_segments || !capture.data)
        notes_say(notes, trace->rank, "What is left of the trace holds no window.");
    else if (text_is(capture, "profiler-api"))
        notes_say(notes, trace->rank,
                  "The window never opened: GPUSHIM_CAPTURE=profiler-api waits for "
                  "cudaProfilerStart, and the job did not call it.");
    else if (text_is(capture, "range"))
        notes_say(notes, trace->rank,
                  "The window never opened: the job entered no NVTX range that matches '%s'.",
                  settings->capture_glob);
    else if (text_is(capture, "watch") && !settings->steps.count && !settings->time.count)
        notes_say(notes, trace->rank,
                  "The job was only watched, so there are no GPU times. For those, set "
                  "GPUSHIM_CAPTURE=all, GPUSHIM_STEPS or GPUSHIM_TIME.");
    else
        notes_say(notes, trace->rank, "The window never opened before the trace ended.");
}

static void note_unopened(struct notes *notes, struct trace *trace) {
    if (is_left_out(trace) && !trace->catalog.windows.pieces.count) {
        notes_say(notes, trace->rank, "Only watched, not traced: GPUSHIM_RANKS=%s leaves it out.",
                  meta_or(trace, "setting.GPUSHIM_RANKS", ""));
        return;
    }
    size_t before = notes->list.count;
    if (trace->catalog.settings.steps.count)
        note_step_windows(notes, trace);
    note_stage_windows(notes, trace);
    note_time_windows(notes, trace);
    if (!trace->catalog.windows.pieces.count && notes->list.count == before)
        note_no_window(notes, trace);
}

static void note_empty_filter(struct notes *notes, const struct selection *selection) {
    const struct trace *trace = selection->trace;
    const struct filter *filter = selection->filter;
    if (filter && filter->time.count && !trace->catalog.start_ns.known)
        notes_say(notes, trace->rank, "--time selects nothing: the trace lacks its start time.");
    else if (filter_by_steps(filter) && trace->health.dropped_segments)
        notes_say(notes, trace->rank, "The filters select no traced time in what is left.");
    else if (filter && filter_by_steps(filter) && !selection->step_times.count)
        notes_say(notes, trace->rank, "%s selects nothing: the trace has no such step.",
                  filter->by_stage      ? "--stage"
                  : filter->steps.count ? "--steps"
                                        : "--max-size");
    else if (filter && filter->window && !filter->windows.count && !selection->own_stretches.count)
        notes_say(notes, trace->rank,
                  "--window selects nothing: no traced time has the label '%s'.", filter->window);
    else if (trace->catalog.windows.times.count)
        notes_say(notes, trace->rank, "The filters select no time that was traced.");
}

static const char *why_short(const struct trace *trace, const struct piece *whole) {
    if (whole->flags & WINDOW_EXPIRED)
        return "no more came within GPUSHIM_DEADLINE";
    if (whole->flags & WINDOW_STOPPED)
        return "the job ended first, or `gpushim stop` closed it";
    if (whole->flags & WINDOW_LATE)
        return "tracing was not on in time";
    return trace->health.ended ? "the job ended first" : "the trace ends first";
}

static void note_short_window(struct notes *notes, const struct trace *trace,
                              const struct piece *whole) {
    struct text label = windows_label(&trace->catalog.windows, whole);
    notes_say(notes, trace->rank, "Window %" PRIu32 " (%s) got %" PRIu64 " of %s: %s.",
              whole->number, label.data ? label.data : words_window_cause(whole->cause),
              whole->steps_got, words_counted(whole->steps_wanted, "step").text,
              why_short(trace, whole));
}

static void note_short_windows(struct notes *notes, const struct selection *selection) {
    const struct trace *trace = selection->trace;
    uint64_t count = 0;
    for (struct window window = {0}; windows_next(&trace->catalog.windows, &window);)
        if (window.whole.closed && window.whole.steps_got < window.whole.steps_wanted &&
            coverage_includes(selection, &window) && count++ < SHORT_WINDOWS_NAMED)
            note_short_window(notes, trace, &window.whole);
    if (count > SHORT_WINDOWS_NAMED)
        notes_say(notes, trace->rank, "%s got fewer steps than asked; see `report --json`.",
                  words_counted(count - SHORT_WINDOWS_NAMED, "more window").text);
}

static void note_gaps(struct notes *notes, const struct selection *selection, uint64_t yielded) {
    const struct trace *trace = selection->trace;
    const pair_list *gaps = &trace->catalog.windows.gaps;
    uint64_t count = 0, first_ns = 0;
    for (size_t i = 0; i < gaps->count; i++)
        if (selection_meets(selection, gaps->items[i].key, gaps->items[i].value) && !count++)
            first_ns = floored_difference(gaps->items[i].key, trace->catalog.start_ns.value);
    if (count)
        notes_say(notes, trace->rank,
                  "Another profiler had CUPTI in %s, from %s after CUDA started; GPU work there is "
                  "in its trace, not in this one.",
                  words_counted(count, "gap").text, words_time(first_ns).text);
    if (yielded)
        notes_say(notes, trace->rank, "%s yielded to another profiler, so GPU totals are low.",
                  words_counted(yielded, "window").text);
}

static void note_found_steps(struct notes *notes, const struct trace *trace) {
    struct maybe source = text_number(catalog_meta(&trace->catalog, "steps_found_by"));
    if (source.known)
        notes_say(notes, trace->rank,
                  "Steps were found from %s, and are numbered from the first in the file.",
                  words_step_source((unsigned)source.value).what);
}

void notes_on_windows(struct notes *notes, struct trace *trace, const struct selection *selection) {
    struct coverage coverage = coverage_of(selection);
    note_found_steps(notes, trace);
    note_unopened(notes, trace);
    note_short_windows(notes, selection);
    if (!coverage.windows)
        note_empty_filter(notes, selection);
    note_gaps(notes, selection, coverage.yielded);
    if (selection->regions_only)
        notes_say(notes, trace->rank,
                  "GPU work and calls are those between cudaProfilerStart and Stop, and in windows "
                  "that were asked for; --window 0- takes every window.");
    if (coverage.without_gpu && trace->imported && !(trace->catalog.settings.record & RECORDS_GPU))
        notes_say(notes, trace->rank, "The file holds no GPU work.");
    else if (coverage.without_gpu)
        notes_say(notes, trace->rank, "%s without GPU times: %s.",
                  words_counted(coverage.without_gpu, "window").text,
                  trace->catalog.settings.record & RECORDS_GPU ? "CUPTI was not attached"
                                                               : "GPUSHIM_RECORD leaves out gpu");
    if (coverage.dropped)
        notes_say(notes, trace->rank,
                  "%s went, wholly or in part, with the dropped segments; a larger "
                  "GPUSHIM_MAX_SIZE keeps more.",
                  words_counted(coverage.dropped, "window").text);
    if (coverage.late)
        notes_say(notes, trace->rank,
                  "%s late: tracing was not on in time, so the first GPU work is missing.",
                  words_counted(coverage.late, "window").text);
    if (coverage.undrained)
        notes_say(notes, trace->rank, "%s ended with GPU work unfinished, which may be missing.",
                  words_counted(coverage.undrained, "window").text);
}

static void note_rollups(struct notes *notes, struct maybe rank, const struct step_times *steps) {
    if (steps->rolled_up)
        notes_say(notes, rank,
                  "%s from dropped segments rolled up: in the step totals, with estimated "
                  "percentiles, but not listed one by one.",
                  words_counted(steps->rolled_up, "step").text);
    if (steps->undivided)
        notes_say(notes, rank,
                  "%s left out, in roll-ups that the filters would cut; `steps --json` with no "
                  "filter gives their edges.",
                  words_counted(steps->undivided, "step").text);
    if (steps->bad_rollups)
        notes_say(notes, rank, "%s with counts that make no sense left out, so steps are missing.",
                  words_counted(steps->bad_rollups, "roll-up").text);
}

void notes_on_steps(struct notes *notes, struct trace *trace, const struct step_times *steps) {
    if (steps->absurd)
        notes_say(notes, trace->rank, "%s with absurd times left out of the statistics.",
                  words_counted(steps->absurd, "step").text);
    note_rollups(notes, trace->rank, steps);
    if (steps->slow)
        notes_say(notes, trace->rank, "%s set off GPUSHIM_SLOW_STEP.",
                  words_counted(steps->slow, "step").text);
    if (steps->count || steps->undivided)
        return;
    if (steps_finished(trace))
        notes_say(notes, trace->rank, "No step starts in what the filters select.");
    else if (trace->imported)
        notes_say(notes, trace->rank,
                  "No step was found: the file marks none, and its launches show no loop. Record "
                  "more of the job, or put a range named \"step\" around each.");
    else if (has_step_rule(trace))
        notes_say(notes, trace->rank, "No step in the trace ended by GPUSHIM_STEP_ON=%s. %s",
                  step_rule(trace), without_steps);
    else
        notes_say(notes, trace->rank, "No step was found. %s", without_steps);
}
