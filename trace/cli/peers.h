// The processes of a run, as things to talk to. Their traces say who they are and which have
// exited; only an answer shows that one is running. Main thread.
#ifndef GPUSHIM_CLI_PEERS_H
#define GPUSHIM_CLI_PEERS_H

#include "trace/analysis/notes.h"
#include "trace/cli/options.h"
#include "trace/common/message.h"

#include <sys/types.h>

enum peer_state { PEER_RUNNING, PEER_EXITED, PEER_SILENT };

struct peer {
    char key[MESSAGE_KEY_BYTES];
    struct maybe rank, pid;
    char *host, *path;     // the host is NULL if unknown; the path is of its oldest segment
    enum peer_state state; // running until it is known not to be
    bool chosen;           // the next request is for it; at first, all that have not exited
    uint64_t heard_ns;     // when `ack` and `status` came, by peers_now_ns
    struct message_ack ack;
    struct message_status status;
    struct message_outcome outcome; // of the request that is followed
};

struct peers {
    struct run run;
    struct notes notes;
    char *folder;
    uid_t owner;
    LIST(struct peer) list; // by rank
    bool unhurried;         // it looks for answers less often
    uint64_t followed;      // the id of a start, or 0
};

#define EACH_PEER(each, peers) LIST_EACH (struct peer, each, (peers)->list)

// Fails, saying how to launch a job, if the path holds no trace.
void peers_find(struct peers *peers, const struct options *options);
void peers_free(struct peers *peers);
_Noreturn PRINTF_LIKE(1) void peers_fail_without_job(const char *format, ...);

// Reads the traces of the chosen again, for their paths, their ends and their outcomes.
void peers_read_traces(struct peers *peers);

// Gives the request its id and run, and waits a few seconds for the chosen to answer. Those that
// do not have then exited or are silent, and are no longer chosen.
void peers_ask(struct peers *peers, struct message_request *request);

// Takes in the outcomes that the chosen have sent unasked.
void peers_listen(struct peers *peers);

size_t peers_count(const struct peers *peers, enum peer_state state);
uint64_t peers_now_ns(void);

// It has taken steps, but none for much longer than they took.
bool peer_is_idle(const struct peer *peer);

// Adds a note about the process.
PRINTF_LIKE(3)
void peer_note(struct peers *peers, const struct peer *peer, const char *format, ...);

// Adds a note about each silent process, and returns their number.
size_t peers_note_silence(struct peers *peers);

#endif
