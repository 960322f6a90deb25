#include "trace/cli/start_wait.h"

#include "trace/analysis/words.h"
#include "trace/common/stages.h"

#include <inttypes.h>

#define CHECK_PERIOD_NS (2 * SECOND_NS)
#define CHECK_PERIOD_A_PEER_NS (SECOND_NS / 200)
#define DEADLINE_SLACK_NS (10 * SECOND_NS)
#define SAVING_NS (60 * SECOND_NS)

struct watch {
    bool asked, over;
    uint64_t steps, progress_ns;
};

static bool is_finished(const struct peer *peer) {
    return peer->outcome.flags & WINDOW_LAST;
}

// The shim ends a request that gets no steps. This is for one that fails to.
static void check_progress(struct peers *peers, const struct peer *peer, struct watch *watch,
                           const struct message_request *request) {
    const struct message_status *status = &peer->status;
    bool stands = status->tracing || status->waiting;
    bool needs_steps = request->steps.count || stages_wanted(request->stages);
    if (stands && (!needs_steps || status->steps != watch->steps))
        watch->progress_ns = peer->heard_ns;
    watch->steps = status->steps;
    uint64_t still_ns = peer->heard_ns - watch->progress_ns;
    watch->over =
        still_ns > capped_sum(status->deadline_ns, stands ? DEADLINE_SLACK_NS : SAVING_NS);
    if (watch->over && stands)
        peer_note(peers, peer,
                  "No step was seen for %s (GPUSHIM_DEADLINE). The request "
                  "still stands, until `gpushim stop`; --time needs no steps.",
                  words_time(status->deadline_ns).text);
    else if (watch->over)
        peer_note(peers, peer, "The window is over, but has not reached the file.");
}

static void check(struct peers *peers, const struct peer *peer, struct watch *watch,
                  const struct message_request *request) {
    watch->over = true;
    if (peer->state == PEER_EXITED)
        peer_note(peers, peer, "The process exited before its window was saved.");
    else if (peer->state == PEER_RUNNING && peer->status.failed)
        peer_note(peers, peer, "The process can no longer write its trace.");
    else if (peer->state == PEER_RUNNING)
        check_progress(peers, peer, watch, request);
}

static bool choose_awaited(struct peers *peers, const struct watch *watches) {
    bool any = false;
    EACH_PEER (peer, peers) {
        const struct watch *watch = &watches[peer - peers->list.items];
        peer->chosen = watch->asked && !watch->over && !is_finished(peer);
        any |= peer->chosen;
    }
    return any;
}

static void check_all(struct peers *peers, struct watch *watches,
                      const struct message_request *request) {
    static struct message_request question = {.verb = VERB_STATUS};
    peers_ask(peers, &question);
    EACH_PEER (peer, peers) {
        struct watch *watch = &watches[peer - peers->list.items];
        if (watch->asked && !watch->over && !is_finished(peer))
            check(peers, peer, watch, request);
    }
}

static void note_shortfalls(struct peers *peers, const struct peer *peer) {
    static const struct {
        uint64_t flag;
        const char *text;
    } shortfalls[] = {
        {WINDOW_LATE, "The window opened later than asked."},
        {WINDOW_EXPIRED, "None of the steps that it waited for came within GPUSHIM_DEADLINE."},
        {WINDOW_NO_GPU, "The window holds no record of GPU work."},
        {WINDOW_YIELDED, "Another profiler had CUPTI for some of the window."},
        {WINDOW_UNDRAINED, "Some of the window's GPU work had not finished, and is missing."},
    };
    const struct message_outcome *outcome = &peer->outcome;
    if (!outcome->filled_windows)
        peer_note(peers, peer, "The request ended with nothing traced.");
    if (outcome->steps_got < outcome->steps_wanted)
        peer_note(peers, peer, "The request got %" PRIu64 " of %" PRIu64 " steps.",
                  outcome->steps_got, outcome->steps_wanted);
    for (size_t i = 0; i < COUNT_OF(shortfalls); i++)
        if (outcome->flags & shortfalls[i].flag)
            peer_note(peers, peer, "%s", shortfalls[i].text);
}

static bool print_files(struct peers *peers, const struct watch *watches) {
    bool all = true;
    EACH_PEER (peer, peers) {
        peer->chosen = is_finished(peer) && peer->outcome.filled_windows;
        all &= peer->chosen || !watches[peer - peers->list.items].asked;
        if (is_finished(peer))
            note_shortfalls(peers, peer);
    }
    peers_read_traces(peers);
    EACH_PEER (peer, peers) {
        char *path = text_printable(text_of(peer->path));
        if (peer->chosen)
            puts(path);
        free(path);
    }
    return all;
}

bool start_wait(struct peers *peers, const struct message_request *request) {
    struct watch *watches = heap_zeroed(peers->list.count, sizeof *watches);
    EACH_PEER (peer, peers) {
        watches[peer - peers->list.items] =
            (struct watch){peer->chosen, false, peer->status.steps, peer->heard_ns};
    }
    uint64_t period_ns = CHECK_PERIOD_NS + peers->list.count * CHECK_PERIOD_A_PEER_NS;
    for (uint64_t checked_ns = peers_now_ns(); choose_awaited(peers, watches);) {
        if (peers_now_ns() - checked_ns < period_ns) {
            peers_listen(peers);
            continue;
        }
        check_all(peers, watches, request);
        checked_ns = peers_now_ns();
    }
    bool all = print_files(peers, watches);
    free(watches);
    return all;
}
