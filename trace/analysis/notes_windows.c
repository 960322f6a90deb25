// Explains what was not traced, from the settings that the job had and from how far it got.
#include "trace/analysis/notes.h"

#include "trace/analysis/words.h"

#include <inttypes.h>

static const char step_rules[] = "GPUSHIM_STEP_ON to nvtx:GLOB, kernel:GLOB, graph or sync";

static const char *meta_or(const struct trace *trace, const char *key, const char *otherwise) {
    struct text value = catalog_meta(&trace->catalog, key);
    return value.data ? value.data : otherwise;
}

static bool has_step_rule(const struct trace *trace) {
    struct text source = catalog_meta(&trace->catalog, "step_source");
    return source.data && !text_is(source, "none");
}

static const char *step_rule(const struct trace *trace) {
    return meta_or(trace, "setting.GPUSHIM_STEP_ON", meta_or(trace, "step_source", ""));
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
    if (!has_step_rule(trace))
        notes_say(notes, trace->rank,
                  "The window of GPUSHIM_STEPS=%s never opened: nothing marks this job's steps. "
                  "Set %s.",
                  asked, step_rules);
    else
        notes_say(notes, trace->rank,
                  "The window at step %" PRIu64 " (GPUSHIM_STEPS=%s) never opened: the job "
                  "finished %s by GPUSHIM_STEP_ON=%s.",
                  step.value, asked, words_counted(finished, "step").text, step_rule(trace));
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
    if (trace->health.dropped_segments || !capture.data)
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
    if (is_left_out(trace) && !trace->catalog.windows.count) {
        notes_say(notes, trace->rank, "Only watched, not traced: GPUSHIM_RANKS=%s leaves it out.",
                  meta_or(trace, "setting.GPUSHIM_RANKS", ""));
        return;
    }
    size_t before = notes->list.count;
    if (trace->catalog.settings.steps.count)
        note_step_windows(notes, trace);
    note_time_windows(notes, trace);
    if (!trace->catalog.windows.count && notes->list.count == before)
        note_no_window(notes, trace);
}

static void note_empty_filter(struct notes *notes, const struct selection *selection) {
    const struct trace *trace = selection->trace;
    const struct filter *filter = selection->filter;
    if (filter && filter->time.count && !trace->catalog.start_ns.known)
        notes_say(notes, trace->rank, "--time selects nothing: the trace lacks its start time.");
    else if (filter && filter->steps.count && !selection->step_times.count)
        notes_say(notes, trace->rank, "--steps selects nothing: the trace has no such step.");
    else if (trace->catalog.windows.count)
        notes_say(notes, trace->rank, "The filters select no time that was traced.");
}

void notes_on_windows(struct notes *notes, struct trace *trace, const struct selection *selection) {
    struct coverage coverage = coverage_of(selection);
    note_unopened(notes, trace);
    if (!coverage.windows)
        note_empty_filter(notes, selection);
    if (selection->regions_only)
        notes_say(notes, trace->rank,
                  "GPU work and calls are those between cudaProfilerStart and Stop; --window 0- "
                  "takes every window.");
    if (coverage.without_gpu)
        notes_say(notes, trace->rank, "%s without GPU times: %s.",
                  words_counted(coverage.without_gpu, "window").text,
                  trace->catalog.settings.record & RECORDS_GPU ? "CUPTI was not attached"
                                                               : "GPUSHIM_RECORD leaves out gpu");
    if (coverage.late)
        notes_say(notes, trace->rank, "%s with GPU records missing: CUPTI attached late.",
                  words_counted(coverage.late, "window").text);
    if (coverage.undrained)
        notes_say(notes, trace->rank, "%s ended with GPU work unfinished, which may be missing.",
                  words_counted(coverage.undrained, "window").text);
}

void notes_on_steps(struct notes *notes, struct trace *trace, const struct step_times *steps) {
    if (steps->absurd)
        notes_say(notes, trace->rank, "%s with absurd times left out of the statistics.",
                  words_counted(steps->absurd, "step").text);
    if (steps->count)
        return;
    if (steps_finished(trace))
        notes_say(notes, trace->rank, "No step starts in what the filters select.");
    else if (has_step_rule(trace))
        notes_say(notes, trace->rank, "No step in the trace ended by GPUSHIM_STEP_ON=%s.",
                  step_rule(trace));
    else
        notes_say(notes, trace->rank, "No steps were marked. For step times, set %s.", step_rules);
}
