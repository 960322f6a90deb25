#include "trace/export/render/hang.h"

#include "trace/export/render/screen.h"
#include "trace/export/render/shorten.h"

#include <inttypes.h>
#include <string.h>

enum { ODD_SHOWN = 3, GROUPS_SHOWN = 4, FRAMES_SHOWN = 5, LAUNCHES_SHOWN = 4, THREADS_SHOWN = 3 };
enum { VALUE_COLUMNS = SCREEN_COLUMNS - SCREEN_LABEL_COLUMNS, RANKS_COLUMNS = 32 };

const char *render_hang_state(enum rank_state state) {
    static const char *const names[] = {"failed",  "stuck",  "waiting", "idle",
                                        "running", "silent", "exited"};
    return names[state];
}

static void print_clipped(FILE *out, const char *label, const char *text) {
    char *clipped = screen_clip(text_of(text), VALUE_COLUMNS);
    fprintf(out, "%-*s%s\n", SCREEN_LABEL_COLUMNS, label, clipped);
    free(clipped);
}

static void say_rank(struct sentence *sentence, const struct hang_rank *rank) {
    sentence_add(sentence, rank->rank.known ? "rank %" PRIu64 : "a process", rank->rank.value);
    if (rank->host.data && rank->pid.known)
        sentence_add(sentence, " (%.40s:%" PRIu64 ")", rank->host.data, rank->pid.value);
}

static void say_ranks(struct sentence *sentence, const struct rank_group *group) {
    const struct hang_rank *const *members = group->members.items;
    size_t count = group->members.count, at = 0, limit = strlen(sentence->text) + RANKS_COLUMNS;
    if (count == 1) {
        say_rank(sentence, members[0]);
        return;
    }
    for (; at < count && strlen(sentence->text) < limit; at++) {
        uint64_t first = members[at]->rank.value;
        sentence_add(sentence, at ? ",%" PRIu64 : "ranks %" PRIu64, first);
        while (at + 1 < count && members[at + 1]->rank.value - members[at]->rank.value <= 1)
            at++;
        if (members[at]->rank.value != first)
            sentence_add(sentence, "-%" PRIu64, members[at]->rank.value);
    }
    if (at < count)
        sentence_add(sentence, " and %s more", words_count(count - at).text);
}

static void print_verdict(FILE *out, const struct hang *hang) {
    struct words quiet = words_time(hang->quiet_ns),
                 all = words_counted(hang->ranks.count, "process");
    size_t waiting = hang->counts[RANK_STUCK] + hang->counts[RANK_WAITING];
    switch (hang->verdict) {
    case HANG_CRASH:
        screen_say(out, "CRASH", "a CUDA error has spoiled the context in %s of %s",
                   words_count(hang->counts[RANK_FAILED]).text, all.text);
        break;
    case HANG_HANG:
    case HANG_STALLED:
        screen_say(out, hang->verdict == HANG_HANG ? "HANG" : "Stalled",
                   "no progress for %s, with work outstanding in %s of %s%s", quiet.text,
                   words_count(waiting).text, all.text,
                   hang->verdict == HANG_HANG ? "" : "; not yet a hang by GPUSHIM_HANG");
        break;
    case HANG_IDLE:
        screen_say(out, "No hang", "idle for %s, and no work is seen to be outstanding",
                   quiet.text);
        break;
    case HANG_RUNNING:
        screen_say(out, "No hang", "the job is making progress");
        break;
    case HANG_ENDED:
        screen_say(out, "No hang", "the job has exited");
        break;
    default:
        screen_say(out, "Unknown",
                   "no hang or CUDA error is on record: the job was killed or suspended before "
                   "GPUSHIM_HANG had passed, or runs on and was not reached");
    }
}

static void print_odd(FILE *out, const struct hang *hang, size_t most) {
    for (size_t i = 0; i < hang->odd.count && i < most; i++) {
        const struct rank_group *group = &hang->odd.items[i];
        const struct hang_rank *first = group->members.items[0];
        struct sentence sentence = {0};
        say_ranks(&sentence, group);
        sentence_add(&sentence, " %s", first->why.data);
        if (group->members.count == 1 && first->state != RANK_FAILED && first->now.head.number)
            sentence_add(&sentence, "; it is %s, %s", render_hang_state(first->state),
                         first->doing.data);
        screen_say(out,
                   i                             ? ""
                   : hang->verdict == HANG_CRASH ? "Error"
                                                 : "Odd",
                   "%s", sentence.text);
    }
    if (hang->odd.count > most)
        screen_say(out, "", "and %s", words_counted(hang->odd.count - most, "other kind").text);
    if (!hang->odd.count && hang->verdict <= HANG_STALLED && hang->ranks.count > 1)
        screen_say(out, "Odd", "no rank stands out");
}

static void print_groups(FILE *out, const struct hang *hang, size_t most) {
    size_t rest = hang->ranks.count;
    for (size_t i = 0; i < hang->groups.count && i < most; i++) {
        const struct rank_group *group = &hang->groups.items[i];
        const struct hang_rank *first = group->members.items[0];
        struct sentence sentence = {0};
        sentence_add(&sentence, "%s %s: ", words_count(group->members.count).text,
                     render_hang_state(first->state));
        say_ranks(&sentence, group);
        print_clipped(out, i ? "" : "States", sentence.text);
        sentence = (struct sentence){0};
        sentence_add(&sentence, "  %s", first->doing.data);
        print_clipped(out, "", sentence.text);
        rest -= group->members.count;
    }
    if (rest)
        screen_say(out, "", "%s in %s", words_count(rest).text,
                   words_counted(hang->groups.count - most, "other state").text);
}

static void print_launch(FILE *out, const char *label, const struct seen_call *call, size_t times) {
    struct text name = call->kernel.data ? call->kernel : call->api.data ? call->api : text_of("?");
    char **brief = shorten_names(&name, 1, VALUE_COLUMNS - 13);
    fprintf(out, "%-*s%s", SCREEN_LABEL_COLUMNS, label, *brief);
    fprintf(out, times > 1 ? " (%zu times)\n" : "\n", times);
    free(*brief);
    free((void *)brief);
}

static void print_launches(FILE *out, const struct glimpse *glimpse, size_t most) {
    const struct seen_call *run = NULL;
    size_t shown = 0, times = 0;
    for (size_t i = glimpse->calls.count; i-- && shown < most;) {
        const struct seen_call *call = &glimpse->calls.items[i];
        if (!call->launches)
            continue;
        if (run && run->kernel.data != call->kernel.data) {
            print_launch(out, shown++ ? "  before" : "Launched", run, times);
            times = 0;
        }
        run = call;
        times++;
    }
    if (run && shown < most)
        print_launch(out, shown ? "  before" : "Launched", run, times);
}

static void print_threads(FILE *out, const struct glimpse *glimpse) {
    const struct seen_thread *placed = glimpse_placed(glimpse);
    size_t first = 0, shown = 0;
    while (placed && first < placed->frames.count &&
           placed->frames.items[first].data != placed->site.data)
        first++;
    first = floored_difference(first, FRAMES_SHOWN - 2);
    for (size_t i = first; placed && i < placed->frames.count && i < first + FRAMES_SHOWN; i++)
        print_clipped(out, i == first ? "Stack" : "  from", placed->frames.items[i].data);
    for (size_t i = 0; i < glimpse->threads.count && shown < THREADS_SHOWN; i++) {
        const struct seen_thread *thread = &glimpse->threads.items[i];
        if (!thread->call.data)
            continue;
        struct sentence sentence = {0};
        sentence_add(&sentence, "%.60s, on thread %u", thread->call.data, thread->id);
        if (thread->name.data)
            sentence_add(&sentence, " (%.20s)", thread->name.data);
        print_clipped(out, shown++ ? "" : "In call", sentence.text);
    }
}

// The first odd one that has a dump, or else one of the largest group that has.
static const struct hang_rank *most_telling(const struct hang *hang) {
    for (size_t i = 0; i < hang->odd.count; i++)
        if (hang->odd.items[i].members.items[0]->now.head.number)
            return hang->odd.items[i].members.items[0];
    for (size_t i = 0; i < hang->groups.count; i++)
        if (hang->groups.items[i].members.items[0]->now.head.number)
            return hang->groups.items[i].members.items[0];
    return NULL;
}

static void print_detail(FILE *out, const struct hang_rank *rank) {
    const struct record_dump *head = &rank->now.head;
    struct sentence sentence = {0};
    say_rank(&sentence, rank);
    putc('\n', out);
    screen_say(out, "Detail", "%s; steps so far %s, launches %s", sentence.text,
               words_count(head->steps).text, words_count(head->launches).text);
    print_threads(out, &rank->now);
    print_launches(out, &rank->now, LAUNCHES_SHOWN);
}

void render_hang_pauses(FILE *out, const struct hang *hang) {
    const struct hang_rank *rank = hang->most_paused;
    if (!rank)
        return;
    struct sentence sentence = {0};
    sentence_add(&sentence, "%s that ended. The longest took %s, after %s",
                 words_counted(hang->pauses, "stall").text, words_time(rank->longest_pause_ns).text,
                 words_counted(rank->pause.head.steps, "step").text);
    if (hang->ranks.count > 1 && rank->rank.known)
        sentence_add(&sentence, " of rank %" PRIu64, rank->rank.value);
    sentence_add(&sentence, ", ");
    hang_describe(&sentence, &rank->pause);
    screen_say(out, "Pauses", "%s", sentence.text);
}

void render_hang(FILE *out, const struct hang *hang) {
    print_verdict(out, hang);
    print_odd(out, hang, ODD_SHOWN);
    render_hang_pauses(out, hang);
    putc('\n', out);
    print_groups(out, hang, GROUPS_SHOWN);
    const struct hang_rank *rank = most_telling(hang);
    if (rank)
        print_detail(out, rank);
}

bool render_hang_in_brief(FILE *out, const struct hang *hang) {
    const struct hang_rank *rank = most_telling(hang);
    if (hang->verdict > HANG_HANG || !rank)
        return false;
    print_verdict(out, hang);
    print_odd(out, hang, 1);
    if (!hang->odd.count)
        print_groups(out, hang, 1);
    if (rank->why.data ? rank->state == RANK_FAILED : !hang->odd.count)
        print_launches(out, &rank->now, 2);
    screen_say(out, "Next", "gpushim hang");
    return true;
}
