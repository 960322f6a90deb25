// Names the ranks that the others wait for. The kinds of evidence are tried from the firmest down,
// and the first that names anyone decides: a rank that is held up by the culprit falls behind in
// its other communicators too, and must not be blamed for that.
#include "trace/analysis/ranks/exchanges.h"
#include "trace/analysis/ranks/hang.h"
#include "trace/common/sticky.h"

struct member {
    struct hang_rank *rank;
    const struct membership *part;
};

// A communicator with a member that is stuck.
struct circle {
    LIST(struct member) members;
    uint64_t least;       // collectives, of any member
    size_t at_least;      // members
    struct member leader; // the stuck member with the most
};

struct search {
    struct hang *hang;
    LIST(struct circle) circles;
    const struct circle **ahead_in; // for each rank, where it has entered more than another
    size_t named;
};

static void name(struct search *search, struct hang_rank *rank, const char *key, const char *why) {
    if (rank->why.data)
        return;
    rank->why = dictionary_keep(&search->hang->texts, text_of(why));
    rank->why_key = key;
    search->named++;
}

static void measure(struct search *search, struct circle *circle) {
    circle->least = UINT64_MAX;
    LIST_EACH (const struct member, member, circle->members) {
        uint64_t count = member->part->collectives;
        circle->at_least = count < circle->least ? 1 : circle->at_least + (count == circle->least);
        circle->least = lesser(circle->least, count);
        if (member->rank->state == RANK_STUCK &&
            (!circle->leader.rank || count > circle->leader.part->collectives))
            circle->leader = *member;
    }
    LIST_EACH (const struct member, member, circle->members) {
        if (member->part->collectives > circle->least)
            search->ahead_in[member->rank - search->hang->ranks.items] = circle;
    }
}

static void find_circles(struct search *search) {
    struct idmap identities = {0};
    LIST_EACH (struct hang_rank, rank, search->hang->ranks) {
        for (size_t i = 0; i < rank->memberships.count; i++) {
            const struct membership *part = &rank->memberships.items[i];
            if (!part->communicator.identity)
                continue;
            size_t index = idmap_add(&identities, part->communicator.identity);
            LIST_RESERVE(search->circles, search->circles.count + 1);
            search->circles.count = identities.keys.count;
            *LIST_ADD(search->circles.items[index].members) = (struct member){rank, part};
        }
    }
    idmap_free(&identities);
    for (size_t i = 0; i < search->circles.count; i++)
        measure(search, &search->circles.items[i]);
}

static bool is_collective(const struct record_dump_collective *row) {
    return row->sequence && row->operation != OPERATION_SEND && row->operation != OPERATION_RECEIVE;
}

static void say_operation(struct sentence *sentence, const struct record_dump_collective *row) {
    sentence_add(sentence, "%s of %s bytes", operation_call_word(row->operation),
                 words_count(row->bytes).text);
    if (row->peer)
        sentence_add(sentence, " with root %u", row->peer - 1);
}

static void say_place(struct sentence *sentence, const struct circle *circle, uint64_t sequence) {
    const struct record_communicator *communicator = &circle->members.items->part->communicator;
    sentence_add(sentence, "collective %s of communicator ", words_count(sequence).text);
    if (communicator->label.data)
        sentence_add(sentence, "%.40s", communicator->label.data);
    else
        sentence_add(sentence, "%08x", (unsigned)(communicator->identity >> 32));
}

static void say_collective(struct sentence *sentence, const struct circle *circle,
                           uint64_t sequence) {
    say_place(sentence, circle, sequence);
    const struct membership *part = circle->leader.rank ? circle->leader.part : NULL;
    for (size_t i = 0; part && i < part->last.count; i++) {
        if (is_collective(&part->last.items[i]) && part->last.items[i].sequence == sequence) {
            sentence_add(sentence, " (");
            say_operation(sentence, &part->last.items[i]);
            sentence_add(sentence, ")");
            return;
        }
    }
}

struct entry {
    const struct record_dump_collective *row;
    struct hang_rank *rank;
};

static int entry_order(const void *left, const void *right) {
    const struct record_dump_collective *a = ((const struct entry *)left)->row;
    const struct record_dump_collective *b = ((const struct entry *)right)->row;
    if (a->sequence != b->sequence)
        return order_of(a->sequence, b->sequence);
    if (a->operation != b->operation)
        return order_of(a->operation, b->operation);
    return a->bytes != b->bytes ? order_of(a->bytes, b->bytes) : order_of(a->peer, b->peer);
}

// The entries are of one collective, in order, and not all alike. Where no kind has most, all are
// named.
static void name_dissenters(struct search *search, const struct circle *circle,
                            const struct entry *entries, size_t count) {
    size_t most = 0, most_at = 0;
    bool tied = false;
    for (size_t at = 0, alike; at < count; at += alike) {
        for (alike = 1; at + alike < count && !entry_order(&entries[at], &entries[at + alike]);)
            alike++;
        tied = alike == most || (alike < most && tied);
        most_at = alike > most ? at : most_at;
        most = greater(most, alike);
    }
    for (size_t i = 0; i < count; i++) {
        bool is_usual = most_at <= i && i < most_at + most;
        if (is_usual && !tied)
            continue;
        struct sentence why = {0};
        sentence_add(&why, "entered ");
        say_operation(&why, entries[i].row);
        sentence_add(&why, " as ");
        say_place(&why, circle, entries[i].row->sequence);
        sentence_add(&why, ", where others entered ");
        say_operation(&why, entries[!is_usual ? most_at : most_at ? 0 : count - 1].row);
        name(search, entries[i].rank, "entered_another", why.text);
    }
}

static bool name_mismatch(struct search *search, const struct circle *circle) {
    LIST(struct entry) entries = {0};
    LIST_EACH (const struct member, member, circle->members) {
        for (size_t i = 0; i < member->part->last.count; i++)
            if (is_collective(&member->part->last.items[i]))
                *LIST_ADD(entries) = (struct entry){&member->part->last.items[i], member->rank};
    }
    LIST_SORT(entries, entry_order);
    bool found = false;
    for (size_t at = 0, count; !found && at < entries.count; at += count) {
        const struct entry *first = &entries.items[at];
        for (count = 1;
             at + count < entries.count && first[count].row->sequence == first->row->sequence;)
            count++;
        found = entry_order(first, first + count - 1) != 0;
        if (found)
            name_dissenters(search, circle, first, count);
    }
    free(entries.items);
    return found;
}

// The count of one without a dump is from its last flush.
static void name_absent(struct search *search, const struct circle *circle) {
    LIST_EACH (const struct member, member, circle->members) {
        struct hang_rank *rank = member->rank;
        if (rank->state == RANK_STUCK ||
            member->part->collectives >= circle->leader.part->collectives)
            continue;
        bool is_sure = rank->now.head.number || rank->ended;
        struct sentence why = {0};
        sentence_add(&why, "%s%s ", rank->state == RANK_SILENT ? "fell silent, and " : "",
                     is_sure ? "never entered" : "was not seen to enter");
        say_collective(&why, circle, member->part->collectives + 1);
        name(search, rank, rank->state == RANK_SILENT ? "silent" : "never_entered", why.text);
    }
}

// Of those that are stuck themselves. `crosswise` ones are ahead in another communicator.
static void name_laggards(struct search *search, const struct circle *circle, bool crosswise) {
    if (circle->least >= circle->leader.part->collectives ||
        2 * circle->at_least > circle->members.count)
        return;
    LIST_EACH (const struct member, member, circle->members) {
        const struct circle *other = search->ahead_in[member->rank - search->hang->ranks.items];
        if (member->part->collectives != circle->least || (other != NULL) != crosswise)
            continue;
        struct sentence why = {0};
        sentence_add(&why, "never entered ");
        say_collective(&why, circle, circle->least + 1);
        sentence_add(&why, other ? ", but entered " : "; earlier work of its own has not ended");
        if (other)
            say_collective(&why, other, other->least + 1);
        name(search, member->rank, other ? "entered_another" : "never_entered", why.text);
    }
}

// A launcher or a helper may share the rank of a process that does its part.
static bool has_waiting_twin(const struct hang *hang, const struct hang_rank *rank) {
    const struct hang_rank *first = hang->ranks.items, *end = first + hang->ranks.count,
                           *twin = rank;
    while (twin > first && twin[-1].rank.value == rank->rank.value)
        twin--;
    for (; twin < end && twin->rank.value == rank->rank.value; twin++)
        if (hang_rank_waits(twin))
            return true;
    return false;
}

static void name_failed(struct search *search, struct hang_rank *rank) {
    const char *meaning = sticky_meaning(rank->now.head.status);
    const struct seen_thread *placed = glimpse_placed(&rank->now);
    struct sentence why = {0};
    sentence_add(&why, "had CUDA error %u (%s)", rank->now.head.status,
                 meaning ? meaning : "of a later version");
    if (rank->error_call.data)
        sentence_add(&why, ", returned by %.60s", rank->error_call.data);
    else
        sentence_add(&why, ", which no call of the job's had yet returned");
    if (placed && placed->site.data)
        sentence_add(&why, ", at %.200s", placed->site.data);
    name(search, rank, "failed", why.text);
}

static void name_silent(struct search *search) {
    LIST_EACH (struct hang_rank, rank, search->hang->ranks) {
        if (rank->state == RANK_SILENT && !has_waiting_twin(search->hang, rank))
            name(search, rank, "silent", "fell silent while others lived on");
    }
}

static void name_bystanders(struct search *search) {
    LIST_EACH (struct hang_rank, rank, search->hang->ranks) {
        if (!hang_rank_waits(rank) && !has_waiting_twin(search->hang, rank))
            name(search, rank, "not_waiting",
                 rank->state == RANK_EXITED ? "exited while others wait"
                                            : "did not join the others in waiting");
    }
}

// Where most wait in one place.
static void name_strays(struct search *search) {
    const char *usual = NULL;
    size_t lead = 0, count = 0;
    LIST_EACH (struct hang_rank, rank, search->hang->ranks) {
        usual = lead ? usual : rank->doing.data;
        lead = rank->doing.data == usual ? lead + 1 : lead - 1;
    }
    LIST_EACH (struct hang_rank, rank, search->hang->ranks) {
        count += rank->doing.data == usual;
    }
    LIST_EACH (struct hang_rank, rank, search->hang->ranks) {
        if (4 * count >= 3 * search->hang->ranks.count && rank->doing.data != usual &&
            hang_rank_waits(rank))
            name(search, rank, "waits_elsewhere", "stopped in another place than most");
    }
}

static void explain_stall(struct search *search) {
    find_circles(search);
    const struct circle *circles = search->circles.items;
    for (size_t i = 0; i < search->circles.count; i++)
        if (circles[i].leader.rank && !name_mismatch(search, &circles[i]))
            name_absent(search, &circles[i]);
    name_silent(search);
    for (int crosswise = 0; crosswise < 2 && !search->named; crosswise++)
        for (size_t i = 0; i < search->circles.count; i++)
            if (circles[i].leader.rank)
                name_laggards(search, &circles[i], crosswise);
    if (!search->named)
        name_bystanders(search);
    if (!search->named)
        name_strays(search);
}

void hang_find_odd(struct hang *hang) {
    struct search search = {.hang = hang};
    LIST_EACH (struct hang_rank, rank, hang->ranks) {
        if (rank->state == RANK_FAILED)
            name_failed(&search, rank);
    }
    if (hang->verdict == HANG_RUNNING || hang->verdict == HANG_IDLE)
        name_silent(&search);
    if (hang->verdict != HANG_HANG && hang->verdict != HANG_STALLED)
        return;
    search.ahead_in = (const struct circle **)heap_zeroed(hang->ranks.count, sizeof(void *));
    explain_stall(&search);
    for (size_t i = 0; i < search.circles.count; i++)
        free(search.circles.items[i].members.items);
    free(search.circles.items);
    free((void *)search.ahead_in);
}
