// Asks running processes for a window.
#include "trace/analysis/words.h"
#include "trace/cli/commands.h"
#include "trace/cli/start_wait.h"
#include "trace/common/stages.h"
#include "trace/common/units.h"

#include <inttypes.h>
#include <string.h>

// Beyond a process's own period of polling: for the file to get there, and tracing to come on.
#define LEAD_NS SECOND_NS
enum { LEAD_STEPS = 4, IDLE_LEAD_STEPS = 1 };

// Each flag takes what the setting of its name does.
static void parse_as_setting(const char *flag, const char *value, struct settings *settings) {
    size_t count;
    const struct setting *table = settings_table(&count);
    for (size_t i = 0; value && i < count; i++) {
        const char *problem = strcmp(table[i].flag, flag) ? NULL : table[i].parse(value, settings);
        if (problem)
            fail("%s '%s': %s; expected %s", flag, value, problem, table[i].form);
    }
}

static void make_request(const struct start_options *given, struct message_request *request) {
    static struct settings settings;
    parse_as_setting("--steps", given->steps, &settings);
    parse_as_setting("--stages", given->stages, &settings);
    parse_as_setting("--time", given->time, &settings);
    parse_as_setting("--record", given->record, &settings);
    const char *problem = given->label ? message_check_label(given->label) : NULL;
    if (problem)
        fail("--label '%s': %s; expected at most 64 letters, digits, dots, dashes and underscores",
             given->label, problem);
    if (given->record && !settings.record)
        fail("--record '%s' leaves nothing to record", given->record);
    request->verb = VERB_START;
    request->steps = settings.steps;
    request->time = settings.time;
    request->has_record = given->record != NULL;
    request->record = settings.record;
    memcpy(request->stages, settings.stages, sizeof request->stages);
    snprintf(request->label, sizeof request->label, "%s", given->label ? given->label : "");
}

static bool has_relative(const struct spans *spans) {
    for (size_t i = 0; i < spans->count; i++)
        if (spans->items[i].relative)
            return true;
    return false;
}

// The first step that the process can still trace whole, even if it speeds up by a quarter.
static uint64_t reachable_step(const struct peer *peer) {
    const struct message_status *status = &peer->status;
    if (peer_is_idle(peer))
        return status->steps + IDLE_LEAD_STEPS;
    uint64_t ahead_ns = capped_sum(status->since_step_ns + status->poll_ns,
                                   peers_now_ns() - peer->heard_ns + LEAD_NS);
    uint64_t steps = ahead_ns / status->typical_ns;
    return capped_sum(status->steps + LEAD_STEPS, capped_sum(steps, steps / 4));
}

// Each rank would count `+5` from the moment at which it happened to look.
static struct maybe agree_on_a_step(struct peers *peers, struct spans *steps) {
    static struct message_request question = {.verb = VERB_STATUS};
    peers_ask(peers, &question);
    if (peers_count(peers, PEER_SILENT))
        peers_ask(peers, &question); // waiting for those has made the answers old
    struct maybe first = {0};
    EACH_PEER (peer, peers) {
        if (peer->chosen && peer->status.typical_ns)
            first = maybe_greater(first, known(lesser(reachable_step(peer), UNITS_LIMIT)));
    }
    if (!first.known && peers_count(peers, PEER_RUNNING) > 1)
        notes_say(&peers->notes, first,
                  "No rank has found steps yet, so each counts from its own next one.");
    ARRAY_EACH (struct span, span, steps->items, steps->count)
        if (first.known && span->relative)
            *span = (struct span){first.value, span->length, span->period, false};
    return first;
}

// Leaves chosen those that took the request on, and returns their number.
static size_t sort_answers(struct peers *peers, const struct message_request *request) {
    size_t taken = 0;
    bool needs_steps = request->steps.count || stages_wanted(request->stages);
    EACH_PEER (peer, peers) {
        if (peer->chosen && peer->ack.refusal[0])
            peer_note(peers, peer, "The request was refused: %s.", peer->ack.refusal);
        else if (peer->chosen && needs_steps && !peer->status.steps)
            peer_note(peers, peer, "No step has been found yet; if none ever is, use --time.");
        else if (peer->chosen && needs_steps && peer_is_idle(peer))
            peer_note(peers, peer, "The process is idle: the window waits for its next steps.");
        else if (!peer->chosen && peer->state == PEER_EXITED &&
                 peers_count(peers, PEER_EXITED) < peers->list.count)
            peer_note(peers, peer, "The process has exited.");
        peer->chosen &= !peer->ack.refusal[0];
        taken += peer->chosen;
    }
    return taken;
}

static _Noreturn void fail_unheeded(struct peers *peers) {
    const char *run = peers->run.id.data;
    peers_note_silence(peers);
    sheet_warn(&peers->notes, peers->list.count);
    if (peers_count(peers, PEER_RUNNING))
        fail("no process of run %s took the request on", run);
    peers_fail_without_job("run %s in %s %s", run, peers->folder,
                           peers_count(peers, PEER_SILENT) ? "does not answer" : "has exited");
}

static void say_taken(FILE *out, const struct peers *peers, size_t taken,
                      const struct start_options *given, struct maybe first_step) {
    fprintf(out, "%s of run %s will trace ", words_counted(taken, "rank").text, peers->run.id.data);
    if (first_step.known)
        fprintf(out, "from step %" PRIu64 ".\n", first_step.value);
    else if (given->steps || given->stages || given->time)
        fputs("as asked.\n", out);
    else
        fputs("until `gpushim stop`.\n", out);
}

int command_start(const struct options *options) {
    static struct message_request request;
    static struct peers peers;
    const struct start_options *given = &options->start;
    make_request(given, &request);
    peers_find(&peers, options);
    struct maybe first_step = {0};
    if (has_relative(&request.steps) && peers_count(&peers, PEER_RUNNING) > 1)
        first_step = agree_on_a_step(&peers, &request.steps);
    peers_ask(&peers, &request);
    size_t taken = sort_answers(&peers, &request);
    if (!taken)
        fail_unheeded(&peers);
    bool done = !peers_count(&peers, PEER_SILENT);
    EACH_PEER (peer, &peers) {
        done &= peer->chosen || peer->state == PEER_EXITED;
    }
    say_taken(given->wait ? stderr : stdout, &peers, taken, given, first_step);
    if (given->wait) {
        sheet_warn(&peers.notes, peers.list.count);
        notes_free(&peers.notes);
        peers.notes = (struct notes){0};
        done &= start_wait(&peers, &request);
    }
    peers_note_silence(&peers);
    sheet_warn(&peers.notes, peers.list.count);
    peers_free(&peers);
    return done ? STATUS_DONE : STATUS_GATE_FAILED;
}
