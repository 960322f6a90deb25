// One process's part in collectives, sends and receives: each kernel that communicates, with what
// the host asked of it where that was recorded. Zeroed, a list is empty. One thread a list.
#ifndef GPUSHIM_ANALYSIS_RANKS_EXCHANGES_H
#define GPUSHIM_ANALYSIS_RANKS_EXCHANGES_H

#include "trace/model/cursor.h"

// Steps are dealt into so many hands by their numbers, so that a hand holds the same steps in every
// rank. It is a prime, so that what recurs every few steps reaches all hands.
enum { HANDS = 11 };

// Members of one circle exchange with each other. Times are Unix times by the host's own clock.
struct exchange {
    uint64_t circle;
    uint64_t sequence; // 0 if unknown
    uint64_t start_ns, duration_ns, bytes;
    uint64_t step;         // one more than its number, or 0
    uint32_t communicator; // its number in the process, or 0
    uint32_t size;         // of the circle, or 0 if unknown
    uint16_t device;
    uint8_t operation; // a send stands for its receive too
};

struct exchanges {
    LIST(struct exchange) list; // once finished, by circle, communicator, device and start
    LIST(struct record_collective) asked;
    uint64_t left_out;           // for being too many
    struct idmap pairwise;       // communicators whose sends are not part of an all-to-all
    struct idmap all_to_all;     // and those whose sends are
    bool unplaced_sends;         // a kernel sends or receives, and it is not known with whom
    LIST(uint8_t) name_meanings; // by the index of a name: its operation plus 1, or 0
};

// Takes the cursor's current batch of collectives, or one well-timed kernel of its batch.
void exchanges_add_calls(struct exchanges *exchanges, const struct cursor *cursor);
void exchanges_add_kernel(struct exchanges *exchanges, const struct cursor *cursor, size_t row,
                          uint64_t step);
void exchanges_finish(struct exchanges *exchanges, const struct catalog *catalog);
void exchanges_free(struct exchanges *exchanges);

// Whether no member can finish before all have begun.
bool operation_holds_all(unsigned operation);

// As in "all_reduce".
const char *operation_word(unsigned operation);
// The same for a call, which unlike a kernel tells a send from a receive.
const char *operation_call_word(unsigned operation);

#endif
