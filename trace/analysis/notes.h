// Sentences that say what a trace lacks, and why: a reader needs them to trust the numbers. They
// may quote users' text as it is. Zeroed, a list is empty. One thread a list.
#ifndef GPUSHIM_ANALYSIS_NOTES_H
#define GPUSHIM_ANALYSIS_NOTES_H

#include "trace/analysis/summary.h"
#include "trace/model/run.h"

struct note {
    struct text text;
    uint64_t processes; // how many it is about
    struct maybe rank;  // of the first of those
    const char *noun;   // if not NULL, `text` follows a count of these
    uint64_t count;     // summed over the processes
};

struct notes {
    struct dictionary texts;
    LIST(struct note) list;
};

void notes_add(struct notes *notes, struct maybe rank, struct text text);
PRINTF_LIKE(3) void notes_say(struct notes *notes, struct maybe rank, const char *format, ...);

// Its sentence starts with a count of `noun`, which must last; merging sums the counts.
void notes_count(struct notes *notes, struct maybe rank, uint64_t count, const char *noun,
                 const char *rest);

// The whole sentence, printable. The caller frees it.
char *note_sentence(const struct note *note);

void notes_merge(struct notes *into, const struct notes *from);
void notes_free(struct notes *notes);

// For reading the same processes a part at a time. Each part's notes begin with what `whole` says
// of the run. Joined, they count a process once, and can be merged into `whole`.
void notes_begin_part(struct notes *part, const struct notes *whole);
void notes_join_part(struct notes *parts, const struct notes *part);

// Cuts, damage and losses. Call it after reading, which is what finds damage.
void notes_on_health(struct notes *notes, const struct trace *trace);
// The same, but that the job goes on does not matter to its own windows, once closed.
void notes_on_health_of(struct notes *notes, const struct selection *selection);

// Windows that never opened or fell short, and filters that found nothing.
void notes_on_windows(struct notes *notes, struct trace *trace, const struct selection *selection);

// Why there are no steps, if there are none.
void notes_on_steps(struct notes *notes, struct trace *trace, const struct step_times *steps);

// Records that are kept out of the statistics.
void notes_on_totals(struct notes *notes, struct maybe rank, const struct totals *totals);

// Ranks with no file, and the folder's other runs.
void notes_on_run(struct notes *notes, const struct run *run);

// Call it last: if notes advise GPUSHIM_RECORD for an imported run, it says what stands for that.
void notes_on_import(struct notes *notes, const struct run *run);

#endif
