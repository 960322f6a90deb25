#include "trace/analysis/ranks/hang.h"

#include "trace/model/demangle.h"

static struct text demangled(struct hang *hang, struct text name) {
    if (!name.data)
        return name;
    size_t index = dictionary_add(&hang->texts, name);
    LIST_RESERVE(hang->demangled, index + 1);
    if (!hang->demangled.items[index].data) {
        struct text plain = demangle(name);
        hang->demangled.items[index] = dictionary_keep(&hang->texts, plain);
        free((char *)plain.data);
    }
    return hang->demangled.items[index];
}

void hang_add(struct hang *hang, struct trace *trace, enum reach reach) {
    struct hang_rank *rank = LIST_ADD(hang->ranks);
    hang_rank_read(rank, trace, &hang->texts);
    rank->reach = reach;
    for (size_t i = 0; i < rank->now.calls.count; i++)
        rank->now.calls.items[i].kernel = demangled(hang, rank->now.calls.items[i].kernel);
}

// Where some have answered, silence is plain. Otherwise a process is silent if its trace stops in
// the first half of the others' stall: one that is alive and at rest writes a dump as they do.
static void find_silent(struct hang *hang) {
    bool any_answered = false;
    uint64_t alive_ns = FOREVER;
    LIST_EACH (struct hang_rank, rank, hang->ranks) {
        any_answered |= rank->reach == REACH_ANSWERED;
        if (rank->overdue)
            alive_ns = lesser(
                alive_ns, floored_difference(rank->dump_wall_ns, glimpse_quiet_ns(&rank->now) / 2));
    }
    LIST_EACH (struct hang_rank, rank, hang->ranks) {
        bool is_silent = any_answered || alive_ns == FOREVER
                             ? rank->reach == REACH_UNANSWERED
                             : rank->state == RANK_RUNNING && rank->last_wall_ns < alive_ns;
        if (is_silent && !rank->ended && rank->state != RANK_FAILED)
            rank->state = RANK_SILENT;
    }
}

void hang_describe(struct sentence *sentence, const struct glimpse *glimpse) {
    const struct seen_thread *focus = glimpse_focus(glimpse), *placed = glimpse_placed(glimpse);
    unsigned flags = glimpse->head.flags;
    if (flags & DUMP_IN_CALL && focus && focus->call.data)
        sentence_add(sentence, "in %.60s", focus->call.data);
    else if (flags & DUMP_GPU_BUSY)
        sentence_add(sentence, "behind GPU work, in no CUDA call");
    else if (flags & DUMP_OUTSTANDING)
        sentence_add(sentence, "with a CUDA driver that does not answer");
    else if (focus && focus->exchange.data)
        sentence_add(sentence, "in PyTorch's %.60s", focus->exchange.data);
    else if (flags & DUMP_GPU_IDLE)
        sentence_add(sentence, "with no GPU work outstanding");
    else
        sentence_add(sentence, "in no CUDA call, with its GPU's state unknown");
    if (placed && placed->site.data)
        sentence_add(sentence, ", at %.200s", placed->site.data);
}

static void describe(struct hang *hang, struct hang_rank *rank) {
    struct sentence sentence = {0};
    if (rank->state == RANK_FAILED)
        sentence_add(&sentence, "after CUDA error %u", rank->now.head.status);
    else if (rank->state == RANK_SILENT)
        sentence_add(&sentence, "killed, suspended, or cut off from this folder");
    else if (rank->now.head.number)
        hang_describe(&sentence, &rank->now);
    else if (rank->state == RANK_EXITED)
        sentence_add(&sentence, "its trace has ended");
    else if (rank->reach == REACH_ANSWERED)
        sentence_add(&sentence, "making progress");
    else
        sentence_add(&sentence, "not known to have stalled when its trace stops");
    rank->doing = dictionary_keep(&hang->texts, text_of(sentence.text));
}

static enum hang_verdict verdict_on(const struct hang *hang) {
    size_t overdue = 0, ended = 0, heard = 0;
    LIST_EACH (struct hang_rank, rank, hang->ranks) {
        overdue += hang_rank_waits(rank) && rank->overdue;
        ended += rank->ended;
        heard += rank->state == RANK_RUNNING && rank->reach == REACH_ANSWERED;
    }
    if (hang->counts[RANK_FAILED])
        return HANG_CRASH;
    if (hang->counts[RANK_STUCK] || hang->counts[RANK_WAITING])
        return overdue ? HANG_HANG : HANG_STALLED;
    if (ended == hang->ranks.count)
        return HANG_ENDED;
    return heard ? HANG_RUNNING : hang->counts[RANK_IDLE] ? HANG_IDLE : HANG_UNKNOWN;
}

static int by_size(const void *left, const void *right) {
    const struct rank_group *a = left, *b = right;
    return a->members.count != b->members.count
               ? order_of(b->members.count, a->members.count)
               : order_of((uintptr_t)a->members.items[0], (uintptr_t)b->members.items[0]);
}

static uint64_t failed_ns(const struct rank_group *group) {
    uint64_t first_ns = FOREVER;
    for (size_t i = 0; i < group->members.count; i++)
        if (group->members.items[i]->state == RANK_FAILED)
            first_ns = lesser(first_ns, group->members.items[i]->dump_wall_ns);
    return first_ns;
}

static int by_failure(const void *left, const void *right) {
    int order = order_of(failed_ns(left), failed_ns(right));
    return order ? order : by_size(left, right);
}

// Equal texts have one address.
static void join(rank_groups *groups, struct idmap *keys, struct text key,
                 const struct hang_rank *rank) {
    size_t index = idmap_add(keys, (uintptr_t)key.data);
    struct rank_group *group = index == groups->count ? LIST_ADD(*groups) : &groups->items[index];
    *LIST_ADD(group->members) = rank; // NOLINT(bugprone-sizeof-expression): a list of pointers
}

static void make_groups(struct hang *hang) {
    struct idmap doings = {0}, whys = {0};
    LIST_EACH (struct hang_rank, rank, hang->ranks) {
        join(&hang->groups, &doings, rank->doing, rank);
        if (rank->why.data)
            join(&hang->odd, &whys, rank->why, rank);
    }
    LIST_SORT(hang->groups, by_size);
    LIST_SORT(hang->odd, by_failure);
    idmap_free(&doings);
    idmap_free(&whys);
}

void hang_finish(struct hang *hang) {
    find_silent(hang);
    LIST_EACH (struct hang_rank, rank, hang->ranks) {
        describe(hang, rank);
        hang->counts[rank->state]++;
        hang->pauses += rank->pauses;
        if (rank->pauses &&
            (!hang->most_paused || rank->longest_pause_ns > hang->most_paused->longest_pause_ns))
            hang->most_paused = rank;
    }
    hang->verdict = verdict_on(hang);
    LIST_EACH (struct hang_rank, rank, hang->ranks) {
        if (hang->verdict == HANG_IDLE ? rank->state == RANK_IDLE : hang_rank_waits(rank))
            hang->quiet_ns = greater(hang->quiet_ns, glimpse_quiet_ns(&rank->now));
    }
    hang_find_odd(hang);
    make_groups(hang);
}

static void free_groups(rank_groups *groups) {
    for (size_t i = 0; i < groups->count; i++)
        free((void *)groups->items[i].members.items);
    free(groups->items);
}

void hang_free(struct hang *hang) {
    LIST_EACH (struct hang_rank, rank, hang->ranks) {
        hang_rank_free(rank);
    }
    free(hang->ranks.items);
    free(hang->demangled.items);
    free_groups(&hang->groups);
    free_groups(&hang->odd);
    dictionary_free(&hang->texts);
}
