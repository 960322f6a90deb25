// Says of each process whether it is running, how far it has got, and whether it is tracing.
#include "trace/analysis/words.h"
#include "trace/cli/commands.h"
#include "trace/cli/peers.h"
#include "trace/export/screen.h"

#include <inttypes.h>

#define COLUMNS "%5s  %-8s %-8s %11s %9s %9s  %s%s%s\n"

static const char *state_of(const struct peer *peer) {
    if (peer->state != PEER_RUNNING)
        return peer->state == PEER_EXITED ? "exited" : "silent";
    return peer_is_idle(peer) ? "idle" : "running";
}

static const char *activity_of(const struct peer *peer) {
    if (peer->state != PEER_RUNNING)
        return NULL;
    if (peer->status.failed)
        return "failed";
    if (peer->status.tracing)
        return "tracing";
    return peer->status.waiting ? "waiting" : "watching";
}

struct progress {
    struct maybe steps, typical_ns, since_step_ns;
    const char *source, *stage;
};

static struct progress progress_of(const struct peer *peer) {
    const struct message_status *status = &peer->status;
    if (peer->state != PEER_RUNNING)
        return (struct progress){0};
    return (struct progress){known(status->steps), known_if(status->typical_ns, status->typical_ns),
                             known_if(status->steps, status->since_step_ns),
                             words_step_source((unsigned)status->source).key,
                             words_stage((unsigned)status->stage)};
}

static void write_row(struct sheet *sheet, const struct peer *peer) {
    struct progress progress = progress_of(peer);
    const struct field fields[] = {
        MAYBE_FIELD("rank", peer->rank),
        TEXT_FIELD("host", text_of(peer->host)),
        MAYBE_FIELD("pid", peer->pid),
        TEXT_FIELD("state", text_of(state_of(peer))),
        TEXT_FIELD("activity", text_of(activity_of(peer))),
        MAYBE_FIELD("steps", progress.steps),
        MAYBE_FIELD("typical_step_ns", progress.typical_ns),
        MAYBE_FIELD("since_step_ns", progress.since_step_ns),
        TEXT_FIELD("source", text_of(progress.source)),
        TEXT_FIELD("stage", text_of(progress.stage)),
        TEXT_FIELD("file", text_of(peer->path)),
    };
    sheet_row(sheet, fields, COUNT_OF(fields));
    sheet_end_row(sheet);
}

static void print_row(const struct peer *peer) {
    struct progress progress = progress_of(peer);
    const char *activity = activity_of(peer);
    char pid[24] = "-";
    if (peer->pid.known)
        snprintf(pid, sizeof pid, "%" PRIu64, peer->pid.value);
    printf(COLUMNS, words_maybe(words_count, peer->rank).text, state_of(peer),
           activity ? activity : "-", words_maybe(words_count, progress.steps).text,
           words_maybe(words_time, progress.typical_ns).text,
           words_maybe(words_time, progress.since_step_ns).text, peer->host ? peer->host : "-", ":",
           pid);
}

int command_status(const struct options *options) {
    static struct message_request request = {.verb = VERB_STATUS};
    struct peers peers;
    peers_find(&peers, options);
    peers_ask(&peers, &request);
    peers_note_silence(&peers);
    struct sheet sheet = sheet_on(stdout, options->sheet_format);
    sheet_begin(&sheet, &peers.run, "ranks");
    if (sheet.format == SHEET_TEXT)
        printf("Run %s\n" COLUMNS, peers.run.id.data, "rank", "state", "doing", "steps", "a step",
               "last, ago", "host", ":", "pid");
    EACH_PEER(peer, &peers) {
        if (sheet.format == SHEET_TEXT)
            print_row(peer);
        else
            write_row(&sheet, peer);
    }
    sheet_end(&sheet, &peers.run, &peers.notes);
    peers_free(&peers);
    return STATUS_DONE;
}
