// Says of each process whether it is running, how far it has got, and whether it is tracing.
#include "trace/analysis/words.h"
#include "trace/cli/commands.h"
#include "trace/cli/peer_view.h"
#include "trace/cli/prometheus.h"
#include "trace/export/output.h"
#include "trace/export/render/screen.h"

#include <inttypes.h>

#define COLUMNS "%5s  %-8s %-8s %11s %9s %9s  %s%s%s\n"

static void write_row(struct sheet *sheet, const struct peer *peer) {
    struct peer_view view = peer_view_of(peer);
    const struct field fields[] = {
        MAYBE_FIELD("rank", peer->rank),
        TEXT_FIELD("host", text_of(peer->host)),
        MAYBE_FIELD("pid", peer->pid),
        TEXT_FIELD("state", text_of(peer_condition_word(view.condition))),
        TEXT_FIELD("activity", text_of(peer_activity_word(view.activity))),
        MAYBE_FIELD("steps", view.steps),
        MAYBE_FIELD("typical_step_ns", view.typical_ns),
        MAYBE_FIELD("since_step_ns", view.since_step_ns),
        TEXT_FIELD("source", text_of(view.source)),
        TEXT_FIELD("stage", text_of(view.stage)),
        TEXT_FIELD("file", text_of(peer->path)),
        MAYBE_FIELD("allocated_bytes", view.allocated_bytes),
        MAYBE_FIELD("reserved_bytes", view.reserved_bytes),
        MAYBE_FIELD("peak_allocated_bytes", view.peak_allocated_bytes),
    };
    sheet_whole_row(sheet, fields, COUNT_OF(fields));
}

static void print_row(const struct peer *peer) {
    struct peer_view view = peer_view_of(peer);
    const char *activity = peer_activity_word(view.activity);
    char pid[24] = "-";
    if (peer->pid.known)
        snprintf(pid, sizeof pid, "%" PRIu64, peer->pid.value);
    printf(COLUMNS, words_maybe(words_count, peer->rank).text, peer_condition_word(view.condition),
           activity ? activity : "-", words_maybe(words_count, view.steps).text,
           words_maybe(words_time, view.typical_ns).text,
           words_maybe(words_time, view.since_step_ns).text, peer->host ? peer->host : "-", ":",
           pid);
}

static void write_sheet(struct peers *peers, enum sheet_format format) {
    struct sheet sheet = sheet_on(stdout, format);
    peers_note_silence(peers);
    sheet_begin(&sheet, &peers->run, "ranks");
    if (format == SHEET_TEXT)
        printf("Run %s\n" COLUMNS, peers->run.id.data, "rank", "state", "doing", "steps", "a step",
               "last, ago", "host", ":", "pid");
    EACH_PEER (peer, peers) {
        if (format == SHEET_TEXT)
            print_row(peer);
        else
            write_row(&sheet, peer);
    }
    sheet_end(&sheet, &peers->run, &peers->notes);
}

static void write_metrics(const struct peers *peers, const char *path) {
    FILE *out = path ? output_open(path) : stdout;
    prometheus_write(out, peers);
    if (path)
        output_finish(out);
}

int command_status(const struct options *options) {
    static struct message_request request = {.verb = VERB_STATUS};
    struct peers peers;
    if (options->live.prometheus && options->sheet_format != SHEET_TEXT)
        fail("give one of --prometheus, --json and --csv");
    if (options->export_path && !(options->live.prometheus && *options->export_path))
        fail("-o takes a file's name, and goes with --prometheus");
    peers_find(&peers, options);
    peers_ask(&peers, &request);
    if (options->live.prometheus)
        write_metrics(&peers, options->export_path);
    else
        write_sheet(&peers, options->sheet_format);
    peers_free(&peers);
    return STATUS_DONE;
}
