// What the files that read a Chrome trace share. Main thread.
//
// An event becomes a draft of a record. torch.profiler's events say what they are, so their drafts
// go straight to a sink. Others depend on the names of their rows, or on other events, which may
// stand anywhere in the file; they are sorted by time and finished at its end.
#ifndef GPUSHIM_IMPORT_CHROME_READER_H
#define GPUSHIM_IMPORT_CHROME_READER_H

#include "trace/import/chrome/rows.h"
#include "trace/model/trace.h"

enum {
    DRAFT_PLAIN = 1,     // its row's name may yet show it to be GPU work
    DRAFT_NO_TOTALS = 2, // a tensor with just its size
};

// The record comes last, since only its kind's part of it is kept.
struct draft {
    uint32_t row;
    char phase;
    uint8_t kind, flags;
    uint64_t id; // of a flow or an asynchronous range; or a plain event's correlation id
    union record record;
};

struct chrome_reader {
    struct rows rows;
    struct sorter *later;
    struct chrome_event event;
    struct row *row; // the event's

    int64_t first_ns, last_ns; // `first_ns` leaves out time 0
    uint64_t events, timeless, unread, unmatched;
    bool from_torch;

    scan_copy copies[2];
    LIST(char) words;
};

// records.c: takes the event.
void chrome_take(struct chrome_reader *reader);

// torch.c: each fills in the draft from the event, but for its times; a kind of 0 drops it.
typedef void drafter(struct chrome_reader *reader, struct draft *draft);
drafter draft_label, draft_operator, draft_old_operator, draft_python, draft_call, draft_kernel,
    draft_transfer, draft_wait, draft_memory;
struct record_range *draft_range(struct chrome_reader *reader, struct draft *draft,
                                 struct text name, uint8_t scope);
struct known_call chrome_call_of(struct part *part, uint32_t name);

// The direction and GPU_PAGEABLE, if the name is that of a copy or a memset.
bool chrome_name_transfer(struct text name, struct record_transfer *transfer);

// shapes.c: the event's inputs as a range's `detail`, or 0.
uint32_t chrome_shapes(struct chrome_reader *reader);

// plain.c: events of no category that we know. The second is for the end of the file, and
// gives the draft's last kind.
drafter draft_plain;
void chrome_place_plain(struct chrome_reader *reader, struct draft *draft);

// own.c: what only gpushim's own export holds.
drafter draft_phase, draft_untimed, draft_counter;
void chrome_own_process(struct chrome_reader *reader, struct pid *pid);
void chrome_own_thread(struct row *row);
void chrome_own_allocation(struct draft *tensor);
void chrome_own_reading(struct chrome_reader *reader, struct draft *draft);

// Fills in the draft from the event's "gpushim" argument, if it has one.
bool chrome_own_fields(struct chrome_reader *reader, struct draft *draft, enum record_kind kind);

// collectives.c: our export has events for them; the second takes the event of a kernel.
drafter draft_collective;
void chrome_add_collective(struct chrome_reader *reader, const struct record_kernel *kernel);
void chrome_add_communicators(const struct part *part, struct maybe rank, struct maybe world_size);

// later.c
void chrome_defer(struct chrome_reader *reader, const struct draft *draft, int64_t time_ns);
void chrome_finish_deferred(struct chrome_reader *reader);

#endif
