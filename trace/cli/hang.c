// Has the run's live processes write what they are doing, and then reads all their traces.
#include "trace/export/render/hang.h"
#include "trace/cli/commands.h"
#include "trace/cli/peers.h"
#include "trace/cli/reading.h"

#include <libgen.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

// A live process writes every ten seconds. The rest allows for a file server's clock.
enum { ALIVE_SECONDS = 600 };

struct inquiry {
    struct hang hang;
    struct peers peers;
    struct dictionary keys; // of the peers, in their order
};

static bool may_be_alive(const struct run *run, struct stat *status) {
    for (size_t i = 0; i < run->processes.count; i++) {
        const struct process *process = &run->processes.items[i];
        if (process->segment_count &&
            stat(process->segments[process->segment_count - 1].path, status) == 0 &&
            status->st_mtime + ALIVE_SECONDS > time(NULL))
            return true;
    }
    return false;
}

static bool would_obey(const struct run *run, const struct stat *status) {
    char *path = heap_printf("%s", run->processes.items->segments->path);
    bool writable = access(dirname(path), W_OK) == 0;
    free(path);
    return writable && (geteuid() == 0 || geteuid() == status->st_uid);
}

static void ask(struct inquiry *inquiry, const struct options *options) {
    static struct message_request request = {.verb = VERB_DUMP};
    peers_find(&inquiry->peers, options);
    peers_ask(&inquiry->peers, &request);
    EACH_PEER (peer, &inquiry->peers) {
        dictionary_add(&inquiry->keys, text_of(peer->key));
    }
}

static enum reach reach_of(const struct inquiry *inquiry, const struct process *process,
                           struct opened *opened) {
    char key[MESSAGE_KEY_BYTES] = "";
    if (process->segment_count)
        message_key(process->segments->header.process_id, key);
    size_t index = dictionary_find(&inquiry->keys, text_of(key));
    if (index == IDMAP_ABSENT)
        return REACH_UNASKED;
    const struct peer *peer = &inquiry->peers.list.items[index];
    if (peer->ack.refusal[0])
        notes_say(&opened->notes, peer->rank, "It lives, but gave no state: %s.",
                  peer->ack.refusal);
    if (peer->state != PEER_RUNNING)
        return REACH_UNANSWERED;
    return peer->ack.refusal[0] ? REACH_UNASKED : REACH_ANSWERED;
}

struct taking {
    struct inquiry *inquiry;
    const struct run *run;
};

// Opening is the part that can be shared out.
static void only_open(void *context, struct opened *opened, void *result) {
    (void)context, (void)opened, (void)result;
}

static void take(void *context, struct opened *opened, void *result) {
    (void)result;
    const struct taking *taking = context;
    const struct trace *trace = opened->trace;
    const struct process *process = &taking->run->processes.items[opened->index];
    hang_add(&taking->inquiry->hang, opened->trace, reach_of(taking->inquiry, process, opened));
    if (trace->imported)
        notes_say(&opened->notes, trace->rank, "Other tools' traces hold nothing on hangs.");
    if (trace->health.damaged_chunks || trace->health.missing_segments ||
        trace->catalog.losses[LOSS_DISK])
        notes_say(&opened->notes, trace->rank,
                  "Part of the trace is damaged or lost, so its state may be out of date.");
}

static void answer(struct reading *reading, const struct hang *hang) {
    struct sheet *sheet = &reading->sheet;
    if (sheet->format == SHEET_JSON) {
        json_object(&sheet->json, NULL);
        json_text(&sheet->json, "run", reading->run.id);
        render_hang_verdict(&sheet->json, hang);
        json_list(&sheet->json, "ranks");
    }
    if (sheet->format == SHEET_TEXT)
        render_hang(sheet->out, hang);
    else
        render_hang_rows(sheet, hang);
    sheet_end(sheet, &reading->run, &reading->notes);
}

int command_hang(const struct options *options) {
    struct inquiry inquiry = {0};
    struct reading reading;
    struct stat status;
    reading_start(&reading, options);
    bool alive = !options->files_only && may_be_alive(&reading.run, &status);
    if (alive && would_obey(&reading.run, &status)) {
        ask(&inquiry, options);
        // Answering may have begun new segments.
        reading_stop(&reading);
        reading_start(&reading, options);
    } else if (alive) {
        notes_say(&reading.notes, (struct maybe){0},
                  "The job was not asked: that takes its user or root, and a writable folder.");
    }
    reading_fold(&reading,
                 &(struct fold){1, &(struct taking){&inquiry, &reading.run}, only_open, take});
    hang_finish(&inquiry.hang);
    answer(&reading, &inquiry.hang);
    hang_free(&inquiry.hang);
    peers_free(&inquiry.peers);
    dictionary_free(&inquiry.keys);
    reading_stop(&reading);
    return STATUS_DONE;
}
