// Closes the open windows of running processes, and drops the requests that have yet to open one.
#include "trace/analysis/words.h"
#include "trace/cli/commands.h"
#include "trace/cli/peers.h"

int command_stop(const struct options *options) {
    static struct message_request request = {.verb = VERB_STOP};
    struct peers peers;
    peers_find(&peers, options);
    peers_ask(&peers, &request);
    size_t stopped = 0, unsure = peers_note_silence(&peers);
    EACH_PEER (peer, &peers) {
        stopped += peer->chosen && peer->ack.stopped;
        unsure += peer->chosen && peer->ack.refusal[0];
        if (peer->chosen && peer->ack.refusal[0])
            peer_note(&peers, peer, "The request was refused: %s.", peer->ack.refusal);
    }
    const char *run = peers.run.id.data;
    if (stopped)
        printf("Stopped tracing in %s of run %s.\n", words_counted(stopped, "rank").text, run);
    else if (peers_count(&peers, PEER_EXITED) == peers.list.count)
        printf("Nothing to stop: run %s has exited.\n", run);
    else if (!unsure)
        printf("Nothing to stop: run %s was not tracing.\n", run);
    sheet_warn(&peers.notes, peers.list.count);
    peers_free(&peers);
    return unsure ? STATUS_GATE_FAILED : STATUS_DONE;
}
