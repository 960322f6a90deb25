#include "trace/export/page/timeline.h"

#include "trace/analysis/kernel_classes.h"
#include "trace/analysis/words.h"
#include "trace/export/page/course.h"
#include "trace/export/page/trim.h"
#include "trace/model/demangle.h"
#include "trace/model/merge.h"

#include <string.h>

enum { EVENT_BYTES = 32, TIMELINES_MOST = 48, STEPS_KEPT = 1 << 16, LEAD_NS = 2000000 };
enum { LOOK_BACK_NS = 20000000 };

// The script has the same list.
enum shown_kind {
    SHOWN_PHASE,
    SHOWN_LABEL,
    SHOWN_MODULE,
    SHOWN_OPERATOR,
    SHOWN_CALL,
    SHOWN_WAIT,
    SHOWN_KERNEL,
    SHOWN_COMMUNICATION,
    SHOWN_COPY,
    SHOWN_QUEUED
};

struct shown {
    enum shown_kind kind;
    uint32_t lane, device; // a thread, or a stream
    uint64_t start_ns, duration_ns, correlation;
    struct text name;
};

struct stretch {
    uint64_t from_ns, to_ns;
    struct maybe step;
    enum stage stage;
};

struct chooser {
    struct json *json;
    struct trace *trace;
    const struct selection *selection;
    size_t left_bytes, each_bytes;
    uint64_t traced_steps;
    LIST(struct stretch) steps; // the first traced ones, and those that findings name
    LIST(struct stretch) written;
    const struct findings *findings;
    struct dictionary names;
};

static struct shown shown_range(struct catalog *catalog, const struct record_range *range) {
    enum shown_kind kind = range->scope >= SCOPE_MODULE     ? SHOWN_MODULE
                           : range->scope >= SCOPE_OPERATOR ? SHOWN_OPERATOR
                                                            : SHOWN_LABEL;
    return (struct shown){kind, range->thread, .start_ns = range->start_ns,
                          .duration_ns = range->shape == RANGE_MARK ? 0 : range->duration_ns,
                          .name = range->name ? catalog_name(catalog, range->name) : range->text};
}

static struct shown shown_work(struct catalog *catalog, const struct merged *row) {
    const struct record_kernel *kernel = &row->record.kernel;
    const struct record_transfer *copy = &row->record.transfer;
    if (row->kind == RECORD_TRANSFER)
        return (struct shown){SHOWN_COPY,
                              copy->stream,
                              copy->device,
                              copy->start_ns,
                              copy->duration_ns,
                              copy->correlation,
                              text_of(words_transfer(copy->direction, copy->flags))};
    struct text name = catalog_name(catalog, kernel->name);
    return (struct shown){kernel_communicates(name) ? SHOWN_COMMUNICATION : SHOWN_KERNEL,
                          kernel->stream,
                          kernel->device,
                          kernel->start_ns,
                          kernel->duration_ns,
                          kernel->correlation,
                          name};
}

static struct shown shown_of(struct catalog *catalog, const struct merged *row) {
    const struct record_call *call = &row->record.call;
    const struct record_phase *phase = &row->record.phase;
    if (row->kind == RECORD_PHASE)
        return (struct shown){SHOWN_PHASE, .start_ns = phase->start_ns,
                              .duration_ns = phase->duration_ns,
                              .name = text_of(words_phase(phase->phase))};
    if (row->kind == RECORD_RANGE)
        return shown_range(catalog, &row->record.range);
    if (row->kind != RECORD_CALL)
        return shown_work(catalog, row);
    return (struct shown){call->category == CALL_SYNC ? SHOWN_WAIT : SHOWN_CALL,
                          call->thread,
                          0,
                          call->start_ns,
                          call->flags & CALL_UNTIMED ? 0 : call->duration_ns,
                          call->correlation,
                          catalog_name(catalog, call->api)};
}

// Returns about how many bytes it took, a new name included. Demangling lengthens a name.
static size_t write_event(struct chooser *chooser, struct shown event, uint64_t from_ns,
                          struct idmap *links) {
    struct json *json = chooser->json;
    size_t names = chooser->names.texts.count;
    size_t name = dictionary_add(&chooser->names, event.name.data ? event.name : text_of(""));
    bool early = event.start_ns < from_ns;
    json_list(json, NULL);
    json_number(json, NULL, event.kind);
    json_number(json, NULL, event.lane);
    json_number(json, NULL, event.device);
    json_signed(json, NULL, early, early ? from_ns - event.start_ns : event.start_ns - from_ns);
    json_number(json, NULL, event.duration_ns);
    json_number(json, NULL, name);
    json_number(json, NULL, event.correlation ? idmap_add(links, event.correlation) + 1 : 0);
    json_end_list(json);
    return EVENT_BYTES + (name < names ? 0 : lesser(3 * (size_t)event.name.size, PAGE_TEXT_BYTES));
}

// Work that earlier calls left running or queued at `from_ns`, whatever the filters. It looks back
// over ever longer times, until one has work that had all ended. False if some did not fit.
static bool write_queued(struct chooser *chooser, uint64_t from_ns, size_t most_bytes,
                         size_t *spent_bytes) {
    bool fits = true, drained = false;
    for (uint64_t to_ns = from_ns; to_ns && fits && !drained;) {
        uint64_t back_ns = floored_difference(to_ns, capped_sum(from_ns - to_ns, LOOK_BACK_NS));
        struct selection part = selection_between(chooser->trace, back_ns, to_ns);
        struct merge *merge = merge_open(chooser->trace, KINDS_GPU, &part);
        bool any = false, queued = false;
        for (const struct merged *row; fits && (row = merge_peek(merge)); merge_pass(merge)) {
            any |= row->timing == TIMING_GOOD;
            if (row->timing != TIMING_GOOD || work_start_ns(row) + work_duration_ns(row) <= from_ns)
                continue;
            struct shown event = shown_work(&chooser->trace->catalog, row);
            event.kind = SHOWN_QUEUED;
            event.correlation = 0;
            queued = true;
            fits = *spent_bytes < most_bytes;
            if (fits)
                *spent_bytes += write_event(chooser, event, from_ns, NULL);
        }
        merge_close(merge);
        drained = any && !queued;
        to_ns = back_ns;
    }
    return fits;
}

static void write_events(struct chooser *chooser, struct stretch *stretch) {
    struct json *json = chooser->json;
    struct selection part = *chooser->selection;
    part.from_ns = greater(part.from_ns, stretch->from_ns);
    part.to_ns = lesser(part.to_ns, stretch->to_ns);
    struct merge *merge =
        merge_open(chooser->trace, KIND(PHASE) | KIND(RANGE) | KIND(CALL) | KINDS_GPU, &part);
    struct idmap links = {0};
    size_t spent_bytes = 0, most_bytes = lesser(chooser->each_bytes, chooser->left_bytes);
    uint64_t untimed = 0;
    const struct merged *row;
    json_list(json, "events");
    bool all_queued = write_queued(chooser, stretch->from_ns, most_bytes / 2, &spent_bytes);
    for (; (row = merge_peek(merge)) && spent_bytes < most_bytes; merge_pass(merge)) {
        if (row->timing != TIMING_GOOD)
            untimed++;
        else
            spent_bytes += write_event(chooser, shown_of(&chooser->trace->catalog, row),
                                       stretch->from_ns, &links);
    }
    json_end_list(json);
    if (row)
        stretch->to_ns = greater(row->time_ns, stretch->from_ns + 1);
    json_flag(json, "cut", row != NULL);
    json_flag(json, "queue_cut", !all_queued);
    json_number(json, "untimed", untimed);
    chooser->left_bytes = floored_difference(chooser->left_bytes, spent_bytes);
    idmap_free(&links);
    merge_close(merge);
}

static bool is_written(const struct chooser *chooser, uint64_t time_ns) {
    for (size_t i = 0; i < chooser->written.count; i++)
        if (chooser->written.items[i].from_ns <= time_ns &&
            time_ns < chooser->written.items[i].to_ns)
            return true;
    return false;
}

// Only a part is begun where another timeline has been.
static void write_stretch(struct chooser *chooser, struct stretch stretch, const char *reason,
                          bool is_part) {
    struct json *json = chooser->json;
    if (!chooser->left_bytes || chooser->written.count == TIMELINES_MOST ||
        (!is_part && is_written(chooser, stretch.from_ns)))
        return;
    json_row(json);
    json_maybe(json, "step", stretch.step);
    json_string(json, "stage", words_stage(stretch.stage));
    json_string(json, "reason", reason);
    json_flag(json, "part", is_part);
    json_number(json, "start_ns", stretch.from_ns);
    write_events(chooser, &stretch);
    json_number(json, "duration_ns", stretch.to_ns - stretch.from_ns);
    json_end_object(json);
    *LIST_ADD(chooser->written) = stretch;
}

static bool was_seen_in(const struct finding *finding, uint64_t step) {
    return finding->seen.step.known && finding->seen.step.value == step;
}

static void keep_step(void *context, const struct step_row *row) {
    struct chooser *chooser = context;
    if (row->group != STEPS_TRACED || !row->duration_ns.value)
        return;
    bool wanted = ++chooser->traced_steps <= STEPS_KEPT;
    for (size_t i = 0; i < chooser->findings->list.count && !wanted; i++)
        wanted = was_seen_in(&chooser->findings->list.items[i], row->number);
    if (wanted)
        *LIST_ADD(chooser->steps) = (struct stretch){
            row->start_ns, row->start_ns + row->duration_ns.value, known(row->number), row->stage};
}

static void write_place(struct chooser *chooser, const struct finding *finding) {
    uint64_t seen_ns = finding->seen.start_ns.value;
    struct stretch around = {
        .from_ns = floored_difference(seen_ns, LEAD_NS),
        .to_ns = capped_sum(seen_ns, finding->seen.duration_ns.value + UINT64_C(10) * LEAD_NS)};
    for (size_t i = 0; i < chooser->steps.count; i++) {
        struct stretch step = chooser->steps.items[i];
        if (!was_seen_in(finding, step.step.value))
            continue;
        write_stretch(chooser, step, "finding", false);
        if (seen_ns < step.from_ns || seen_ns >= step.to_ns)
            return;
        around = step;
        around.from_ns = seen_ns;
    }
    if (finding->seen.start_ns.known && !is_written(chooser, seen_ns) &&
        times_meet(selection_stretches(chooser->selection), seen_ns, seen_ns + 1))
        write_stretch(chooser, around, "finding", true);
}

// Writes the median and the slowest, and returns the index of the median.
static size_t write_stage(struct chooser *chooser, enum stage stage) {
    const struct stretch *steps = chooser->steps.items;
    pair_list times = {0}, scratch = {0};
    for (size_t i = 0; i < chooser->steps.count; i++)
        if (steps[i].stage == stage)
            *LIST_ADD(times) = (struct pair){steps[i].to_ns - steps[i].from_ns, i};
    if (!times.count)
        return 0;
    pairs_sort(&times, &scratch);
    free(scratch.items);
    size_t median = times.items[(times.count - 1) / 2].value;
    write_stretch(chooser, steps[median], "typical", false);
    write_stretch(chooser, steps[times.items[times.count - 1].value],
                  chooser->traced_steps <= STEPS_KEPT ? "slowest" : NULL, false);
    free(times.items);
    return median;
}

static void write_steps(struct chooser *chooser) {
    size_t typical = 0, count = chooser->steps.count;
    for (enum stage stage = STAGE_NONE; stage < STAGE_LIMIT; stage++)
        typical = greater(typical, write_stage(chooser, stage));
    for (size_t i = 0; i < count && chooser->left_bytes >= chooser->each_bytes; i++)
        write_stretch(chooser, chooser->steps.items[(typical + i) % count], NULL, false);
}

static void write_windows(struct chooser *chooser) {
    const pair_list *windows = selection_stretches(chooser->selection);
    for (size_t i = 0; i < windows->count; i++) {
        struct pair time = selection_next_time(chooser->selection, windows->items[i].key);
        if (time.key < windows->items[i].value)
            write_stretch(chooser, (struct stretch){.from_ns = time.key, .to_ns = time.value},
                          "window", false);
    }
}

void page_write_timelines(struct json *json, struct trace *trace, const struct selection *selection,
                          const struct findings *findings, size_t budget_bytes) {
    struct chooser chooser = {
        json, trace, selection, budget_bytes, budget_bytes / 3, .findings = findings};
    course_visit(trace, selection, keep_step, &chooser);
    json_number(json, "traced_steps", chooser.traced_steps);
    json_list(json, "timelines");
    for (size_t i = 0; i < findings->list.count; i++)
        if (maybe_equal(findings->list.items[i].rank, trace->rank))
            write_place(&chooser, &findings->list.items[i]);
    if (chooser.steps.count)
        write_steps(&chooser);
    else
        write_windows(&chooser);
    json_end_list(json);
    json_list(json, "names");
    for (size_t i = 0; i < chooser.names.texts.count; i++) {
        struct text name = demangle(chooser.names.texts.items[i]);
        json_text(json, NULL, name);
        free((char *)name.data);
    }
    json_end_list(json);
    dictionary_free(&chooser.names);
    free(chooser.steps.items);
    free(chooser.written.items);
}
