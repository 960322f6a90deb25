#include "trace/analysis/notes.h"

#include "trace/analysis/words.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// A new one is about no process yet.
static struct note *find_like(struct notes *notes, const struct note *note) {
    size_t index = dictionary_add(&notes->texts, note->text);
    if (index == notes->list.count)
        *LIST_ADD(notes->list) = (struct note){
            .text = notes->texts.texts.items[index], .rank = note->rank, .noun = note->noun};
    return &notes->list.items[index];
}

static void add_note(struct notes *notes, struct note note) {
    struct note *kept = find_like(notes, &note);
    kept->processes += note.processes;
    capped_add(&kept->count, note.count);
}

void notes_add(struct notes *notes, struct maybe rank, struct text text) {
    add_note(notes, (struct note){.text = text, .processes = 1, .rank = rank});
}

void notes_count(struct notes *notes, struct maybe rank, uint64_t count, const char *noun,
                 const char *rest) {
    if (count)
        add_note(notes, (struct note){text_of(rest), 1, rank, noun, count});
}

char *note_sentence(const struct note *note) {
    char *text = text_printable(note->text);
    if (!note->noun)
        return text;
    char *sentence = heap_printf("%s %s", words_counted(note->count, note->noun).text, text);
    free(text);
    return sentence;
}

void notes_say(struct notes *notes, struct maybe rank, const char *format, ...) {
    char sentence[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    notes_add(notes, rank, text_of(sentence));
}

void notes_merge(struct notes *into, const struct notes *from) {
    for (size_t i = 0; i < from->list.count; i++)
        add_note(into, from->list.items[i]);
}

void notes_begin_part(struct notes *part, const struct notes *whole) {
    for (size_t i = 0; i < whole->list.count; i++)
        if (!whole->list.items[i].rank.known && !whole->list.items[i].noun)
            find_like(part, &whole->list.items[i]);
}

void notes_join_part(struct notes *parts, const struct notes *part) {
    for (size_t i = 0; i < part->list.count; i++) {
        const struct note *note = &part->list.items[i];
        struct note *kept = find_like(parts, note);
        kept->processes = greater(kept->processes, note->processes);
        capped_add(&kept->count, note->count);
    }
}

void notes_free(struct notes *notes) {
    dictionary_free(&notes->texts);
    free(notes->list.items);
    *notes = (struct notes){0};
}

static void note_cut(struct notes *notes, const struct trace *trace) {
    const struct health *health = &trace->health;
    struct maybe life_ns = coverage_life_ns(trace);
    // Its windows are read while the process goes on, and each says whether it is whole.
    if (trace_is_embedded(trace) && !health->torn_segments)
        return;
    if (!health->ended && trace->imported)
        notes_say(notes, trace->rank,
                  "The file stops early: it was cut, or is still being written. Its events need "
                  "not be in order of time, so any part of the job may be missing.");
    else if (!health->ended && life_ns.known)
        notes_say(notes, trace->rank,
                  "The trace stops %s after CUDA started, with no end record: the job is still "
                  "running or was killed, or the file was cut.",
                  words_time(life_ns.value).text);
    else if (!health->ended)
        notes_say(notes, trace->rank,
                  "The trace stops before it describes its process: the job has only just started "
                  "or was killed at once, or the file was cut.");
    else if (health->torn_segments)
        notes_say(notes, trace->rank, "%s cut short, inside a chunk.",
                  words_counted(health->torn_segments, "segment").text);
}

static void note_losses(struct notes *notes, const struct trace *trace) {
    for (unsigned cause = 0; cause <= LOSS_CAUSE_LIMIT; cause++) {
        const char *noun = cause == LOSS_NAMES          ? "name"
                           : cause == LOSS_LEDGER       ? "allocation"
                           : cause == LOSS_STEP_EVENTS  ? "step event"
                           : cause == LOSS_TENSORS      ? "tensor"
                           : cause == LOSS_HOST_TENSORS ? "CPU tensor"
                           : cause == LOSS_FRAMES       ? "stack"
                           : cause == LOSS_LEVELS       ? "memory event"
                                                        : "record";
        if (trace->catalog.losses[cause])
            notes_say(notes, trace->rank, "%s lost: %s.",
                      words_counted(trace->catalog.losses[cause], noun).text,
                      words_loss(cause).what);
    }
}

static void note_what_is_missing(struct notes *notes, const struct trace *trace) {
    const struct health *health = &trace->health;
    if (health->dropped_segments)
        notes_say(notes, trace->rank,
                  "The start is missing: the oldest %s went to stay under GPUSHIM_MAX_SIZE, or did "
                  "not get copied. Calls and GPU work are of the rest.",
                  words_counted(health->dropped_segments, "segment").text);
    if (health->missing_segments)
        notes_say(notes, trace->rank, "%s missing from the middle; totals cover the rest.",
                  words_counted(health->missing_segments, "segment").text);
    if (health->damaged_chunks)
        notes_say(notes, trace->rank, "%s left out; totals cover the rest.",
                  words_counted(health->damaged_chunks, "damaged chunk").text);
    if (health->missing_chunks)
        notes_say(notes, trace->rank, "%s missing from the file; totals cover the rest.",
                  words_counted(health->missing_chunks, "chunk").text);
    if (health->unknown_records)
        notes_say(notes, trace->rank, "%s of unknown kinds skipped: a later gpushim reads them.",
                  words_counted(health->unknown_records, "record").text);
    note_losses(notes, trace);
    for (size_t i = 0; trace->imported && i < trace->catalog.notices.count; i++)
        if (trace->catalog.notices.items[i].level == NOTICE_INFO)
            notes_add(notes, trace->rank, trace->catalog.notices.items[i].text);
}

void notes_on_health(struct notes *notes, const struct trace *trace) {
    note_cut(notes, trace);
    note_what_is_missing(notes, trace);
}

void notes_on_health_of(struct notes *notes, const struct selection *selection) {
    if (selection->trace->health.ended || !selection_is_of_program(selection))
        note_cut(notes, selection->trace);
    note_what_is_missing(notes, selection->trace);
    if (trace_is_embedded(selection->trace) && !(selection->filter && selection->filter->window))
        notes_say(notes, selection->trace->rank,
                  "gpushim was not preloaded, so it saw only its windows: peaks and steps are of "
                  "those alone, and times count from the first.");
}

static void note_untimed(struct notes *notes, struct maybe rank, const struct work *work,
                         const char *noun) {
    if (work_untimed(work))
        notes_say(notes, rank,
                  "%s counted but left out of all times: %s untimed, %s reversed, %s absurd.",
                  words_counted(work_untimed(work), noun).text,
                  words_count(work->timings[TIMING_NONE]).text,
                  words_count(work->timings[TIMING_REVERSED]).text,
                  words_count(work->timings[TIMING_ABSURD]).text);
}

void notes_on_totals(struct notes *notes, struct maybe rank, const struct totals *totals) {
    note_untimed(notes, rank, &totals->kernels, "kernel");
    note_untimed(notes, rank, &totals->copies, "copy record");
    note_untimed(notes, rank, &totals->memsets, "memset");
    notes_count(notes, rank, totals->has_calls ? totals->without_launch : 0, "kernel",
                "with no recorded launch, placed by GPU time instead.");
    notes_count(notes, rank, totals->before_launch, "kernel",
                "timed before the launch: GPU and host clocks disagree.");
    if (totals->has_gpu && totals->launches && !totals->kernels.count)
        notes_say(notes, rank,
                  "No kernel was recorded for the launches made (%s); `gpushim doctor` checks "
                  "CUPTI.",
                  words_count(totals->launches).text);
}

// A rank's processes are in order of their start.
static void note_reused_id(struct notes *notes, const struct run *run) {
    for (size_t i = 1; i < run->processes.count; i++) {
        const struct process *process = &run->processes.items[i], *before = process - 1;
        if (!process->rank.known || process->rank.value != before->rank.value ||
            !before->ended_wall_ns.known || before->ended_wall_ns.value > process->wall_ns)
            continue;
        notes_say(notes, (struct maybe){0},
                  "Rank %" PRIu64 " has a process that started %s after another ended. If they are "
                  "separate jobs with one run id, totals mix them: name one's file instead.",
                  process->rank.value,
                  words_time(process->wall_ns - before->ended_wall_ns.value).text);
        return;
    }
}

static void note_repeated_imports(struct notes *notes, const struct run *run) {
    for (size_t i = 1; i < run->processes.count; i++) {
        const struct process *process = &run->processes.items[i], *before = process - 1;
        if (process->rank.known == before->rank.known &&
            process->rank.value == before->rank.value &&
            strcmp(process->converted->path, before->converted->path) != 0) {
            notes_say(notes, (struct maybe){0},
                      "Several files have %s, and each counts as a process. They may be one "
                      "process's, as under torch.profiler's `repeat`, or separate jobs'.",
                      process->rank.known ? "the same rank" : "no rank");
            return;
        }
    }
}

void notes_on_run(struct notes *notes, const struct run *run) {
    uint64_t present = 0, first_missing = 0;
    for (size_t i = 0; i < run->processes.count; i++) {
        const struct process *process = &run->processes.items[i];
        bool repeated = i && process[-1].rank.value == process->rank.value;
        if (!process->rank.known || repeated || process->rank.value >= run->world_size.value)
            continue;
        present++;
        first_missing += process->rank.value == first_missing;
    }
    struct maybe no_rank = {0};
    if (present < run->world_size.value)
        notes_say(notes, no_rank,
                  "No trace here for %s of %s ranks; the first missing is rank %" PRIu64 ".",
                  words_count(run->world_size.value - present).text,
                  words_count(run->world_size.value).text, first_missing);
    (run->converted.count ? note_repeated_imports : note_reused_id)(notes, run);
    if (run->unreadable_files)
        notes_say(notes, no_rank, "%s in the folder left out.",
                  words_counted(run->unreadable_files, "unreadable file").text);
    if (run->other_runs)
        notes_say(notes, no_rank, "The folder also holds %s; PATH@RUNID picks one.",
                  words_counted(run->other_runs, "other run").text);
}

void notes_on_import(struct notes *notes, const struct run *run) {
    bool advised = false;
    for (size_t i = 0; i < notes->list.count && run->converted.count; i++)
        advised |= strstr(notes->list.items[i].text.data, "GPUSHIM_RECORD") != NULL;
    if (advised)
        notes_say(
            notes, (struct maybe){0},
            "That setting is for gpushim's own traces. In torch.profiler, the CPU activity gives "
            "operators, record_shapes=True shapes, and with_stack=True stacks and modules.");
}
