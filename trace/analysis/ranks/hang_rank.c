#include "trace/analysis/ranks/hang_rank.h"

#include "trace/model/frames.h"
#include "trace/model/selection.h"

#include <string.h>

// A process that is asked counts as being at rest after this long.
#define REST_NS (2 * SECOND_NS)
enum { ROWS_MOST = 4096 }; // of one kind in one dump

struct stall {
    struct record_dump latest;
    uint64_t ended_ns;
    bool overdue;
};

struct reader {
    struct hang_rank *rank;
    struct trace *trace;
    struct dictionary *texts;
    struct idmap starts, communicators;
    LIST(struct stall) stalls;
    struct record_dump error;
};

typedef void row_visitor(struct reader *reader, enum record_kind kind, const union record *row);

static void each_row(struct reader *reader, uint64_t kinds, row_visitor *visit) {
    struct selection all = selection_between(reader->trace, 0, FOREVER);
    const struct trace_source *source = reader->trace->source;
    void *scan = source->scan_start(reader->trace, kinds, &all);
    for (struct batch batch; source->scan_next(scan, &batch);) {
        for (size_t i = 0; i < batch.rows; i++) {
            union record row;
            batch_record(&batch, i, &row);
            visit(reader, batch.kind, &row);
        }
    }
    source->scan_stop(scan);
}

static void meet_head(struct reader *reader, enum record_kind kind, const union record *row) {
    const struct record_dump *head = &row->dump;
    if (kind == RECORD_DUMP && head->cause == DUMP_ERROR) {
        reader->error = *head;
        return;
    }
    size_t index =
        idmap_add(&reader->starts, kind == RECORD_DUMP ? head->since_ns : row->resumption.since_ns);
    struct stall *stall =
        index == reader->stalls.count ? LIST_ADD(reader->stalls) : &reader->stalls.items[index];
    if (kind == RECORD_RESUMPTION) {
        stall->ended_ns = row->resumption.time_ns;
        return;
    }
    stall->overdue |= head->cause == DUMP_QUIET;
    if (head->time_ns >= stall->latest.time_ns)
        stall->latest = *head;
}

static void count_pause(struct hang_rank *rank, const struct stall *stall) {
    uint64_t length_ns = floored_difference(stall->ended_ns, stall->latest.since_ns);
    rank->pauses++;
    capped_add(&rank->paused_ns, length_ns);
    if (length_ns < rank->longest_pause_ns)
        return;
    rank->longest_pause_ns = length_ns;
    rank->pause.head = stall->latest;
}

// Only the latest stall can still stand, even if the end of an earlier one was lost.
static void choose_dumps(struct reader *reader) {
    struct hang_rank *rank = reader->rank;
    struct stall latest = {0};
    for (size_t i = 0; i < reader->stalls.count; i++) {
        const struct stall *stall = &reader->stalls.items[i];
        if (stall->ended_ns && stall->overdue)
            count_pause(rank, stall);
        if (stall->latest.time_ns > latest.latest.time_ns)
            latest = *stall;
    }
    uint64_t quiet_ns = floored_difference(latest.latest.time_ns, latest.latest.since_ns);
    if (reader->error.number) {
        rank->now.head = reader->error;
    } else if (!latest.ended_ns && (latest.overdue || quiet_ns >= REST_NS)) {
        rank->now.head = latest.latest;
        rank->overdue = latest.overdue;
    }
}

static struct text name_of(const struct reader *reader, uint32_t id) {
    return id ? dictionary_keep(reader->texts, catalog_name(&reader->trace->catalog, id))
              : text_of(NULL);
}

static struct text words_of(const struct reader *reader, const struct frame *frame) {
    char *words = frames_describe(frame);
    struct text kept = dictionary_keep(reader->texts, text_of(words));
    free(words);
    return kept;
}

// An idle server's workers wait for their next request in a broadcast or a receive.
static bool is_exchange(const struct reader *reader, const struct frame *frame) {
    const char *file = frame->file.data, *function = frame->function.data;
    if (frame->language != FRAME_PYTHON || !file || !function)
        return false;
    if (strstr(file, "torch/distributed/distributed_c10d.py"))
        return !strstr(function, "broadcast") && !strstr(function, "recv");
    return strstr(file, "torch/nn/parallel/distributed.py") ||
           (!strcmp(function, "_engine_run_backward") &&
            text_number(catalog_meta(&reader->trace->catalog, "world_size")).value > 1);
}

static void add_thread(const struct reader *reader, struct glimpse *glimpse,
                       const struct record_dump_thread *row) {
    struct seen_thread *thread = LIST_ADD(glimpse->threads);
    *thread = (struct seen_thread){.id = row->thread,
                                   .state = row->state,
                                   .flags = row->flags,
                                   .name = name_of(reader, row->name),
                                   .call = name_of(reader, row->api)};
    if (!row->stack)
        return;
    struct frame site = frames_site(reader->trace, row->stack);
    thread->site = words_of(reader, &site);
    struct stack stack = frames_of_stack(reader->trace, row->stack);
    for (size_t i = stack.count; i--;)
        *LIST_ADD(thread->frames) = words_of(reader, &stack.frames[i]);
    const struct frame *innermost = stack.count ? &stack.frames[stack.count - 1] : NULL;
    if (innermost && row->flags & THREAD_STILL && is_exchange(reader, innermost))
        thread->exchange = dictionary_keep(reader->texts, innermost->function);
}

static void add_call(const struct reader *reader, struct glimpse *glimpse,
                     const struct record_dump_call *row) {
    *LIST_ADD(glimpse->calls) = (struct seen_call){
        row->time_ns, row->thread, name_of(reader, row->api), name_of(reader, row->name),
        row->category == CALL_LAUNCH || row->category == CALL_GRAPH_LAUNCH};
}

static struct membership *membership_of(struct reader *reader, uint32_t number) {
    size_t index = idmap_add(&reader->communicators, number);
    if (index < reader->rank->memberships.count)
        return &reader->rank->memberships.items[index];
    struct membership *member = LIST_ADD(reader->rank->memberships);
    const struct record_communicator *described =
        catalog_communicator(&reader->trace->catalog, number);
    member->communicator = described ? *described : (struct record_communicator){.number = number};
    struct text label = member->communicator.label;
    member->communicator.label = label.size ? dictionary_keep(reader->texts, label) : text_of(NULL);
    member->communicator.members = text_of(NULL);
    return member;
}

static void count_traffic(struct membership *member, uint64_t collectives, uint64_t sends,
                          uint64_t receives) {
    member->collectives = greater(member->collectives, collectives);
    member->sends = greater(member->sends, sends);
    member->receives = greater(member->receives, receives);
}

static void meet_row(struct reader *reader, enum record_kind kind, const union record *row) {
    struct hang_rank *rank = reader->rank;
    uint32_t number = row->dump_thread.dump; // each of these kinds starts alike
    bool is_now = number == rank->now.head.number;
    struct glimpse *glimpse = is_now ? &rank->now : &rank->pause;
    if (!number || number != glimpse->head.number)
        return;
    if (kind == RECORD_DUMP_THREAD && glimpse->threads.count < ROWS_MOST) {
        add_thread(reader, glimpse, &row->dump_thread);
    } else if (kind == RECORD_DUMP_CALL && is_now && glimpse->calls.count < ROWS_MOST) {
        add_call(reader, glimpse, &row->dump_call);
    } else if (kind == RECORD_DUMP_TRAFFIC && is_now) {
        const struct record_dump_traffic *traffic = &row->dump_traffic;
        count_traffic(membership_of(reader, traffic->communicator), traffic->collectives,
                      traffic->sends, traffic->receives);
    } else if (kind == RECORD_DUMP_COLLECTIVE && is_now) {
        struct membership *member = membership_of(reader, row->dump_collective.communicator);
        if (member->last.count < ROWS_MOST)
            *LIST_ADD(member->last) = row->dump_collective;
    }
}

static void meet_traffic(struct reader *reader, enum record_kind kind, const union record *row) {
    (void)kind;
    count_traffic(membership_of(reader, row->traffic.communicator), row->traffic.collectives,
                  row->traffic.sends, row->traffic.receives);
}

static enum rank_state state_of(const struct hang_rank *rank) {
    const struct record_dump *head = &rank->now.head;
    const struct seen_thread *focus = glimpse_focus(&rank->now);
    if (!head->number)
        return rank->ended ? RANK_EXITED : RANK_RUNNING;
    if (head->cause == DUMP_ERROR)
        return RANK_FAILED;
    if (head->flags & DUMP_OUTSTANDING)
        return RANK_STUCK;
    return focus && focus->exchange.data ? RANK_WAITING : RANK_IDLE;
}

void hang_rank_read(struct hang_rank *rank, struct trace *trace, struct dictionary *texts) {
    const struct catalog *catalog = &trace->catalog;
    struct text host = catalog_meta(catalog, "host");
    *rank = (struct hang_rank){.rank = trace->rank,
                               .pid = text_number(catalog_meta(catalog, "pid")),
                               .host = dictionary_keep_known(texts, host),
                               .ended = trace->health.ended,
                               .last_wall_ns = catalog_wall_ns(catalog, trace->last_ns.value)};
    struct reader reader = {.rank = rank, .trace = trace, .texts = texts};
    each_row(&reader, KIND(DUMP) | KIND(RESUMPTION), meet_head);
    choose_dumps(&reader);
    each_row(&reader,
             KIND(DUMP_THREAD) | KIND(DUMP_CALL) | KIND(DUMP_TRAFFIC) | KIND(DUMP_COLLECTIVE),
             meet_row);
    if (!rank->now.head.number && catalog->communicators.count) {
        for (size_t i = 0; i < catalog->communicators.count; i++)
            membership_of(&reader, catalog->communicators.items[i].number);
        each_row(&reader, KIND(TRAFFIC), meet_traffic);
    }
    rank->error_call = name_of(&reader, rank->now.head.api);
    rank->dump_wall_ns = catalog_wall_ns(catalog, rank->now.head.time_ns);
    rank->state = state_of(rank);
    idmap_free(&reader.starts);
    idmap_free(&reader.communicators);
    free(reader.stalls.items);
}

static void free_glimpse(struct glimpse *glimpse) {
    for (size_t i = 0; i < glimpse->threads.count; i++)
        free(glimpse->threads.items[i].frames.items);
    free(glimpse->threads.items);
    free(glimpse->calls.items);
}

void hang_rank_free(struct hang_rank *rank) {
    free_glimpse(&rank->now);
    free_glimpse(&rank->pause);
    for (size_t i = 0; i < rank->memberships.count; i++)
        free(rank->memberships.items[i].last.items);
    free(rank->memberships.items);
}

static int interest_in(const struct glimpse *glimpse, const struct seen_thread *thread) {
    return 8 * (thread->id == glimpse->head.thread) + 4 * (thread->call.data != NULL) +
           2 * (thread->exchange.data != NULL) + (thread->flags & THREAD_MAIN);
}

const struct seen_thread *glimpse_focus(const struct glimpse *glimpse) {
    const struct seen_thread *best = NULL;
    for (size_t i = 0; i < glimpse->threads.count; i++) {
        const struct seen_thread *thread = &glimpse->threads.items[i];
        if (!best || interest_in(glimpse, thread) > interest_in(glimpse, best))
            best = thread;
    }
    return best;
}

const struct seen_thread *glimpse_placed(const struct glimpse *glimpse) {
    const struct seen_thread *focus = glimpse_focus(glimpse);
    for (size_t i = 0; focus && !focus->site.data && i < glimpse->threads.count; i++)
        if (glimpse->threads.items[i].flags & THREAD_MAIN)
            return &glimpse->threads.items[i];
    return focus;
}
