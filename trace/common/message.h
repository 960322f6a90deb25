// What `gpushim start`, `stop` and `status` say to a job, and what it answers: lines of
// NAME=VALUE words, in which names that a version does not know are passed over. No I/O,
// allocation or globals; any thread.
#ifndef GPUSHIM_COMMON_MESSAGE_H
#define GPUSHIM_COMMON_MESSAGE_H

#include "trace/common/settings.h"

// After the run's id, in the output folder: the file of requests, and the folder of replies.
#define MESSAGE_REQUESTS_SUFFIX ".request"
#define MESSAGE_REPLIES_SUFFIX ".replies"

enum {
    MESSAGE_REQUESTS_LIMIT = 64, // lines in the file
    MESSAGE_FILE_BYTES = 16 << 20,
    MESSAGE_OUTCOMES_LIMIT = 32,
    MESSAGE_TEXT_BYTES = 20000, // for a reply, or a request without its addresses
    MESSAGE_REFUSAL_BYTES = 128,
    MESSAGE_KEY_BYTES = 17,
};

// A process's address, from the 16 bytes of its id. No later process has it, whatever its run.
void message_key(const uint8_t *process_id, char key[MESSAGE_KEY_BYTES]);

struct message_file {
    bool is_link, is_regular, others_can_write;
    uint64_t owner, size_bytes;
};

// From a struct stat, for callers that have its header.
#define MESSAGE_FILE_OF(status)                                                                    \
    ((struct message_file){                                                                        \
        S_ISLNK((status).st_mode) || (S_ISREG((status).st_mode) && (status).st_nlink > 1),         \
        S_ISREG((status).st_mode), ((status).st_mode & (S_IWGRP | S_IWOTH)) != 0, (status).st_uid, \
        (uint64_t)(status).st_size})

// NULL if a job of this user may obey the file, else why not.
const char *message_distrust(struct message_file file, uint64_t user);

enum message_verb { VERB_UNKNOWN, VERB_STATUS, VERB_START, VERB_STOP, VERB_DUMP };

struct message_request {
    uint64_t id; // never 0
    char run[SETTING_WORD_BYTES];
    enum message_verb verb;
    struct spans steps, time;
    struct stage_window stages[STAGE_LIMIT];
    bool has_record;
    unsigned record;
    char label[SETTING_WORD_BYTES];
};

// NULL if it may label a window, and so be part of a file's name; else what is wrong.
const char *message_check_label(const char *label);

// The line up to its addresses, which follow with a comma after each.
void message_write_request(const struct message_request *request, char text[MESSAGE_TEXT_BYTES]);

// Takes one line apart, in place. False unless it is a request to the process with this key. One
// that cannot be understood has VERB_UNKNOWN.
bool message_read_request(char *line, const char *key, struct message_request *request);

struct message_ack {
    uint64_t id, stopped;                // how many windows and requests a stop ended
    char refusal[MESSAGE_REFUSAL_BYTES]; // empty if it was obeyed
};

// Of the saved windows of one request: their flags together, and their counts summed.
struct message_outcome {
    uint64_t id, flags, filled_windows, steps_wanted, steps_got;
};

// Lengths of time, never moments: the two sides share no clock.
struct message_status {
    uint64_t sized, allocated_bytes, reserved_bytes, peak_allocated_bytes; // on all its GPUs
    uint64_t steps, since_step_ns, typical_ns, source, stage, tracing, waiting;
    uint64_t poll_ns, deadline_ns, failed;
    uint64_t stalled_ns; // without progress, once past GPUSHIM_HANG with work outstanding; else 0
};

struct message_reply {
    struct message_status status;
    size_t ack_count, outcome_count;
    struct message_ack acks[MESSAGE_REQUESTS_LIMIT];
    struct message_outcome outcomes[MESSAGE_OUTCOMES_LIMIT];
};

void message_write_reply(const struct message_reply *reply, char text[MESSAGE_TEXT_BYTES]);

// Takes the text apart, in place. False unless it is a whole reply.
bool message_read_reply(char *text, struct message_reply *reply);

#endif
