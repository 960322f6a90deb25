// `hang` as JSON and CSV.
#include "trace/common/sticky.h"
#include "trace/export/render/hang.h"

#include "trace/analysis/ranks/exchanges.h"

#include <inttypes.h>

static void write_threads(struct json *json, const struct glimpse *glimpse) {
    json_list(json, "threads");
    for (size_t i = 0; i < glimpse->threads.count; i++) {
        const struct seen_thread *thread = &glimpse->threads.items[i];
        json_object(json, NULL);
        json_number(json, "thread", thread->id);
        json_text(json, "name", thread->name);
        json_flag(json, "main", thread->flags & THREAD_MAIN);
        json_string(json, "state", thread->state ? (char[]){(char)thread->state, 0} : NULL);
        json_text(json, "call", thread->call);
        json_flag(json, "moving", thread->flags & THREAD_MOVING);
        json_list(json, "stack");
        for (size_t frame = 0; frame < thread->frames.count; frame++)
            json_text(json, NULL, thread->frames.items[frame]);
        json_end_list(json);
        json_end_object(json);
    }
    json_end_list(json);
}

static void write_calls(struct json *json, const struct glimpse *glimpse) {
    json_list(json, "calls");
    for (size_t i = 0; i < glimpse->calls.count; i++) {
        const struct seen_call *call = &glimpse->calls.items[i];
        json_object(json, NULL);
        json_number(json, "before_ns", floored_difference(glimpse->head.time_ns, call->time_ns));
        json_number(json, "thread", call->thread);
        json_text(json, "call", call->api);
        json_text(json, "kernel", call->kernel);
        json_end_object(json);
    }
    json_end_list(json);
}

static void write_membership(struct json *json, const struct membership *part) {
    const struct record_communicator *communicator = &part->communicator;
    char identity[17];
    snprintf(identity, sizeof identity, "%016" PRIx64, communicator->identity);
    json_object(json, NULL);
    json_string(json, "identity", communicator->identity ? identity : NULL);
    json_text(json, "label", communicator->label);
    json_maybe(json, "size", known_if(communicator->size, communicator->size));
    json_number(json, "collectives", part->collectives);
    json_number(json, "sends", part->sends);
    json_number(json, "receives", part->receives);
    json_list(json, "last");
    for (size_t i = 0; i < part->last.count; i++) {
        const struct record_dump_collective *row = &part->last.items[i];
        json_object(json, NULL);
        json_maybe(json, "sequence", known_if(row->sequence, row->sequence));
        json_string(json, "operation", operation_call_word(row->operation));
        json_number(json, "bytes", row->bytes);
        json_maybe(json, "peer", known_if(row->peer, row->peer - 1));
        json_end_object(json);
    }
    json_end_list(json);
    json_end_object(json);
}

static struct text last_kernel(const struct glimpse *glimpse) {
    for (size_t i = glimpse->calls.count; i--;)
        if (glimpse->calls.items[i].launches)
            return glimpse->calls.items[i].kernel;
    return text_of(NULL);
}

static void write_row(struct sheet *sheet, const struct hang_rank *rank) {
    const struct record_dump *head = &rank->now.head;
    const struct seen_thread none = {0}, *focus = glimpse_focus(&rank->now);
    const struct seen_thread *placed = glimpse_placed(&rank->now),
                             *paused = glimpse_placed(&rank->pause);
    const char *gpu = head->flags & DUMP_GPU_BUSY   ? "busy"
                      : head->flags & DUMP_GPU_IDLE ? "idle"
                                                    : NULL;
    const struct field fields[] = {
        MAYBE_FIELD("rank", rank->rank),
        TEXT_FIELD("host", rank->host),
        MAYBE_FIELD("pid", rank->pid),
        TEXT_FIELD("state", text_of(render_hang_state(rank->state))),
        TEXT_FIELD("doing", rank->doing),
        TEXT_FIELD("odd", text_of(rank->why_key)),
        TEXT_FIELD("why", rank->why),
        FLAG_FIELD("answered", rank->reach == REACH_ANSWERED),
        FLAG_FIELD("exited", rank->ended),
        MAYBE_FIELD("quiet_ns", known_if(head->number, glimpse_quiet_ns(&rank->now))),
        MAYBE_FIELD("steps", known_if(head->number, head->steps)),
        MAYBE_FIELD("launches", known_if(head->number, head->launches)),
        TEXT_FIELD("gpu", text_of(gpu)),
        TEXT_FIELD("call", (focus ? focus : &none)->call),
        TEXT_FIELD("site", (placed ? placed : &none)->site),
        TEXT_FIELD("last_kernel", last_kernel(&rank->now)),
        MAYBE_FIELD("error.status", known_if(head->status, head->status)),
        TEXT_FIELD("error.meaning", text_of(sticky_meaning(head->status))),
        NUMBER_FIELD("pauses.count", rank->pauses),
        NUMBER_FIELD("pauses.total_ns", rank->paused_ns),
        MAYBE_FIELD("pauses.longest_ns", known_if(rank->pauses, rank->longest_pause_ns)),
        TEXT_FIELD("pauses.longest_site", (paused ? paused : &none)->site),
    };
    sheet_row(sheet, fields, COUNT_OF(fields));
}

void render_hang_rows(struct sheet *sheet, const struct hang *hang) {
    LIST_EACH (struct hang_rank, rank, hang->ranks) {
        write_row(sheet, rank);
        if (sheet->format == SHEET_JSON) {
            write_threads(&sheet->json, &rank->now);
            write_calls(&sheet->json, &rank->now);
            json_list(&sheet->json, "communicators");
            for (size_t i = 0; i < rank->memberships.count; i++)
                write_membership(&sheet->json, &rank->memberships.items[i]);
            json_end_list(&sheet->json);
        }
        sheet_end_row(sheet);
    }
}

static void write_groups(struct json *json, const rank_groups *groups, bool odd) {
    json_list(json, odd ? "odd" : "groups");
    for (size_t i = 0; i < groups->count; i++) {
        const struct rank_group *group = &groups->items[i];
        const struct hang_rank *first = group->members.items[0];
        json_row(json);
        json_string(json, odd ? "odd" : "state",
                    odd ? first->why_key : render_hang_state(first->state));
        json_text(json, odd ? "why" : "doing", odd ? first->why : first->doing);
        json_list(json, "ranks");
        for (size_t member = 0; member < group->members.count; member++)
            json_maybe(json, NULL, group->members.items[member]->rank);
        json_end_list(json);
        json_end_object(json);
    }
    json_end_list(json);
}

void render_hang_verdict(struct json *json, const struct hang *hang) {
    static const char *const verdicts[] = {"crash", "hang",  "stalled", "running",
                                           "idle",  "ended", "unknown"};
    json_string(json, "verdict", verdicts[hang->verdict]);
    json_maybe(json, "quiet_ns", known_if(hang->quiet_ns, hang->quiet_ns));
    json_number(json, "pauses", hang->pauses);
    write_groups(json, &hang->odd, true);
    write_groups(json, &hang->groups, false);
}
