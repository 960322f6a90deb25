// What became of a configuration. Of several causes, the one that the others follow from is given.
#include "trace/analysis/sweep/trial.h"

#include "trace/analysis/ranks/hang.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

// A shell's status for a child that a signal ended.
enum { SIGNAL_STATUS = 128 };

struct evidence_of_end {
    struct run run; // with no processes if none left a trace
    struct hang hang;
    struct failures failures; // of the process that outranks the others
    struct last_words words;
    bool has_empty_files;
};

static void find_run(struct evidence_of_end *seen, const char *folder) {
    segment_list segments = {0};
    size_t unreadable = segments_of_folder(folder, &segments);
    bool any = false;
    for (size_t i = 0; i < segments.count; i++)
        any |= segments.items[i].size_bytes > 0;
    seen->has_empty_files = !any && (segments.count || unreadable);
    segments_free(&segments);
    if (any)
        run_find(&seen->run, folder, &(struct spans){0}, NULL);
}

static void add_failures(struct failures *kept, struct trace *trace) {
    struct selection everything = selection_between(trace, 0, FOREVER);
    struct failures own = {0};
    failures_read(&own, trace, &everything);
    if (!failures_outrank(&own, kept)) {
        failures_free(&own);
        return;
    }
    failures_free(kept);
    *kept = own;
}

static void gather(struct evidence_of_end *seen, const char *folder, bool with_failures) {
    find_run(seen, folder);
    for (size_t i = 0; i < seen->run.processes.count; i++) {
        struct trace *trace = run_open(&seen->run, i);
        hang_add(&seen->hang, trace, REACH_UNASKED);
        if (with_failures)
            add_failures(&seen->failures, trace);
        trace_close(trace);
    }
    hang_finish(&seen->hang);
}

static void release(struct evidence_of_end *seen) {
    failures_free(&seen->failures);
    hang_free(&seen->hang);
    run_free(&seen->run);
}

bool trial_hangs(const char *folder, uint64_t hang_ns) {
    struct evidence_of_end seen = {0};
    gather(&seen, folder, false);
    size_t stuck = 0, idle = 0, living = 0;
    LIST_EACH (struct hang_rank, rank, seen.hang.ranks) {
        if (rank->ended)
            continue;
        living += rank->state != RANK_SILENT && rank->state != RANK_FAILED;
        stuck += hang_rank_waits(rank) && rank->overdue;
        idle += rank->state == RANK_IDLE && glimpse_quiet_ns(&rank->now) / IDLE_HANGS >= hang_ns;
    }
    release(&seen);
    return stuck || (idle && idle == living);
}

static void say_rank(struct sentence *cause, const struct evidence_of_end *seen,
                     struct maybe rank) {
    if (seen->run.processes.count > 1 && rank.known)
        sentence_add(cause, "rank %" PRIu64 " ", rank.value);
}

static enum trial_status blame_memory(struct sentence *cause, const struct evidence_of_end *seen) {
    const struct failure *failure = &seen->failures.last;
    say_rank(cause, seen, failure->rank);
    sentence_add(cause, "could not allocate %s",
                 failure->bytes.known ? words_bytes(failure->bytes.value).text : "memory");
    if (failure->step.known)
        sentence_add(cause, " in step %" PRIu64, failure->step.value);
    if (failure->free_bytes.known && failure->total_bytes.known)
        sentence_add(cause, "; %s was free of %s", words_bytes(failure->free_bytes.value).text,
                     words_bytes(failure->total_bytes.value).text);
    return failure->device == DEVICE_HOST ? TRIAL_OUT_OF_HOST_MEMORY : TRIAL_OUT_OF_MEMORY;
}

// The odd rank if there is one, or else the first that is stuck, or at rest.
static void say_state(struct sentence *cause, const struct evidence_of_end *seen) {
    const struct hang *hang = &seen->hang;
    const struct hang_rank *shown = NULL;
    LIST_EACH (struct hang_rank, rank, hang->ranks) {
        if (rank->now.head.number && (!shown || rank->state < shown->state))
            shown = rank;
    }
    if (hang->odd.count)
        shown = hang->odd.items->members.items[0];
    if (!shown)
        return;
    sentence_add(cause, "%s", *cause->text ? ": " : "");
    say_rank(cause, seen, shown->rank);
    sentence_add(cause, "%s", shown->why.data ? shown->why.data : shown->doing.data);
}

static enum trial_status blame_stall(struct sentence *cause, const struct ending *ending,
                                     const struct evidence_of_end *seen) {
    if (ending->kind == ENDING_TIMEOUT)
        sentence_add(cause, "still ran after %s", words_time(ending->timeout_ns).text);
    else if (seen->hang.quiet_ns)
        sentence_add(cause, "no progress for %s", words_time(seen->hang.quiet_ns).text);
    else
        sentence_add(cause, "no progress");
    say_state(cause, seen);
    return ending->kind == ENDING_TIMEOUT ? TRIAL_TIMEOUT : TRIAL_HANG;
}

static enum trial_status blame_exit(struct sentence *cause, const struct ending *ending,
                                    const struct last_words *words) {
    bool signalled = ending->kind == ENDING_SIGNAL;
    bool killed = ending->code == (signalled ? SIGKILL : SIGNAL_STATUS + SIGKILL);
    if (signalled)
        sentence_add(cause, "signal %u (%s)", ending->code, strsignal((int)ending->code));
    else
        sentence_add(cause, "exit status %u", ending->code);
    if (ending->oom_kills && (killed || words->saw_kill)) {
        sentence_add(cause, ", while the kernel was killing processes for want of memory");
        return TRIAL_OUT_OF_HOST_MEMORY;
    }
    if (*words->line.text)
        sentence_add(cause, "; it wrote: %s", words->line.text);
    return words->lacked_memory ? TRIAL_OUT_OF_HOST_MEMORY
           : signalled          ? TRIAL_KILLED
                                : TRIAL_FAILED;
}

static enum trial_status judge(struct sentence *cause, const struct ending *ending,
                               const struct evidence_of_end *seen) {
    if (ending->kind == ENDING_UNSTARTED) {
        sentence_add(cause, "%s", strerror((int)ending->code));
        return TRIAL_CANNOT_START;
    }
    if (seen->hang.verdict == HANG_CRASH) {
        say_state(cause, seen);
        return TRIAL_FAILED;
    }
    if (seen->failures.count && !seen->failures.last.steps_after)
        return blame_memory(cause, seen);
    if (ending->kind == ENDING_HANG || ending->kind == ENDING_TIMEOUT)
        return blame_stall(cause, ending, seen);
    if (ending->code)
        return blame_exit(cause, ending, &seen->words);
    if (seen->run.processes.count)
        return TRIAL_OK;
    sentence_add(cause, seen->has_empty_files
                            ? "its traces are empty or unreadable; the disk may be full"
                            : "exit status 0, and no process that used CUDA left a trace");
    return seen->has_empty_files ? TRIAL_UNREADABLE : TRIAL_NO_CUDA;
}

static void join_notes(struct sentence *into, const struct notes *notes, size_t processes) {
    for (size_t i = 0; i < notes->list.count; i++) {
        const struct note *note = &notes->list.items[i];
        char *text = note_sentence(note);
        sentence_add(into, "%s", i ? " " : "");
        if (note->rank.known && note->processes < processes)
            sentence_add(into, "Rank %" PRIu64 "%s: ", note->rank.value,
                         note->processes > 1 ? " and more" : "");
        sentence_add(into, "%s", text);
        free(text);
    }
}

static void measure(struct trial *trial, const struct evidence_of_end *seen,
                    const struct trial_sources *sources) {
    struct notes notes = {0};
    trial_measure(&trial->figures, &seen->run, sources, &notes);
    notes_on_run(&notes, &seen->run);
    if (seen->failures.count)
        notes_say(&notes, seen->failures.last.rank, "It went on after %s.",
                  words_counted(seen->failures.count, "failed allocation").text);
    trial->status = trial->figures.steps ? TRIAL_OK : TRIAL_NO_STEPS;
    join_notes(trial->figures.steps ? &trial->notes : &trial->cause, &notes, trial->processes);
    notes_free(&notes);
}

void trial_read(struct trial *trial, const struct trial_sources *sources) {
    struct evidence_of_end seen = {.words = trial_last_words(sources->log_path)};
    gather(&seen, sources->folder, true);
    trial->processes = seen.run.processes.count;
    trial->status = judge(&trial->cause, &trial->ending, &seen);
    if (trial->status == TRIAL_OK)
        measure(trial, &seen, sources);
    release(&seen);
}
