#include "trace/analysis/memory/failure.h"

#include "trace/common/phases.h"
#include "trace/model/timeline.h"

const char *failure_cause_name(enum failure_cause cause) {
    static const char *const names[] = {
        [CAUSE_FULL] = "full",
        [CAUSE_TOO_LARGE] = "too-large",
        [CAUSE_LIMIT] = "limit",
        [CAUSE_FRAGMENTED] = "fragmented",
        [CAUSE_OTHERS] = "other-processes",
    };
    return names[cause];
}

struct maybe recent_call_bytes(const struct recent_call *call) {
    bool sized = call->category == CALL_COPY || call->category == CALL_MEMSET ||
                 call->category == CALL_ALLOCATE;
    return known_if(sized && call->amount, call->amount);
}

// A new segment repeats a listing under another number, but at the same time.
static const struct record_listing *listing_of(const listing_list *listings,
                                               const struct record_failure *record) {
    const struct record_listing *found = NULL;
    LIST_EACH (const struct record_listing, listing, *listings)
        if (listing->number == record->listing ||
            (!found && listing->cause == LISTING_FAILURE && listing->device == record->device &&
             listing->time_ns == record->time_ns))
            found = listing;
    return record->listing ? found : NULL;
}

static void keep_if_recent(struct failure *failure, struct recent_call call) {
    struct recent_call *calls = failure->calls.items;
    size_t oldest = 0;
    for (size_t i = 0; i < failure->calls.count; i++)
        if (calls[i].before_ns > calls[oldest].before_ns)
            oldest = i;
    if (failure->calls.count < FAILURE_CALLS)
        *LIST_ADD(failure->calls) = call;
    else if (call.before_ns <= calls[oldest].before_ns)
        calls[oldest] = call;
}

static int call_order(const void *left, const void *right) {
    return order_of(((const struct recent_call *)right)->before_ns,
                    ((const struct recent_call *)left)->before_ns);
}

static void read_calls(struct failure *failure, struct origins *origins, uint32_t listing) {
    struct selection before = selection_between(origins->trace, 0, failure->time_ns + 1);
    struct cursor cursor;
    cursor_open(&cursor, origins->trace, KIND(RECENT), &before);
    while (cursor_next(&cursor)) {
        for (size_t i = 0; i < cursor.picks.count; i++) {
            struct record_recent recent;
            batch_record(&cursor.batch, cursor.picks.items[i].row, &recent);
            if (recent.listing == listing)
                keep_if_recent(failure, (struct recent_call){
                                            failure->time_ns - recent.time_ns, recent.amount,
                                            origins_name(origins, recent.api),
                                            origins_name(origins, recent.name), recent.category});
        }
    }
    cursor_close(&cursor);
    LIST_SORT(failure->calls, call_order);
}

static void place_among_steps(struct failure *failure, struct trace *trace) {
    struct selection everything = selection_between(trace, 0, FOREVER);
    struct timeline *timeline = timeline_open(trace, KIND(STEP), &everything);
    struct maybe holding = {0}, next = {0};
    for (const struct event *event; (event = timeline_next(timeline));) {
        const struct record_step *step = &event->record.step;
        if (event->timing != TIMING_GOOD)
            continue;
        if (step->start_ns > failure->time_ns)
            failure->steps_after++;
        else if (failure->time_ns - step->start_ns <= step->duration_ns)
            holding = known(step->number);
        else
            next = known(step->number + 1);
    }
    timeline_close(timeline);
    if (holding.known || !failure->step.known)
        failure->step = holding.known || failure->steps_after ? holding : next;
}

static struct maybe total_bytes_of(const struct catalog *catalog, unsigned device) {
    const struct record_device *about = catalog_device(catalog, device);
    return about ? known_if(about->total_bytes > 0, about->total_bytes) : (struct maybe){0};
}

static enum failure_cause cause_of(const struct failure *failure) {
    const struct account *account = &failure->holding.account;
    uint64_t bytes = failure->bytes.value,
             lack = floored_difference(bytes, failure->free_bytes.value);
    uint64_t others = account->others_bytes.value;
    if (failure->total_bytes.known && bytes > failure->total_bytes.value)
        return CAUSE_TOO_LARGE;
    if (!failure->api.data && (!failure->free_bytes.known || !lack))
        return CAUSE_LIMIT;
    if (others > lack && others > account->used_bytes.value - others)
        return CAUSE_OTHERS;
    if (lack && account->unused_bytes.value >= lack && !account->expandable)
        return CAUSE_FRAGMENTED;
    return CAUSE_FULL;
}

// The job goes by its last launch, which may be from the phase before. The thread and the stack
// that failed know better.
static enum step_phase checked_phase(enum step_phase guess, struct text thread,
                                     enum site_hint hint) {
    if (hint == HINT_BACKWARD || phases_is_autograd_thread(thread.data, thread.size))
        return STEP_PHASE_BACKWARD;
    if (hint == HINT_OPTIMIZER)
        return STEP_PHASE_OPTIMIZER;
    bool is_over = guess == STEP_PHASE_BACKWARD
                       ? thread.data != NULL
                       : guess == STEP_PHASE_OPTIMIZER && hint != HINT_NONE;
    return is_over ? STEP_PHASE_NONE : guess;
}

static void read_holding(struct failure *failure, struct origins *origins,
                         const struct record_failure *record) {
    listing_list listings = {0};
    listings_read(&listings, origins->trace);
    const struct record_listing *listing = listing_of(&listings, record);
    struct selection before = selection_between(origins->trace, 0, failure->time_ns);
    if (listing) {
        bool framework = listing->reserved_bytes && listing->device != DEVICE_HOST;
        struct snapshot snapshot;
        snapshot_of_listing(&snapshot, origins->trace, listing);
        snapshot.at.phase = checked_phase(
            snapshot.at.phase, catalog_thread_name(&origins->trace->catalog, record->thread),
            failure->site.hint);
        growth_read(&failure->growth, origins->trace, &before, framework);
        holding_make(&failure->holding, &snapshot, origins, framework, failure->growth.signs);
        // An update that fails halfway looks finished, and so does its step.
        if (failure->site.hint == HINT_OPTIMIZER && listing->step)
            failure->holding.step = known(listing->step - 1);
        leaks_find(&failure->growth, &snapshot, origins, &before);
        leaks_finish(&failure->growth);
        snapshot_free(&snapshot);
        read_calls(failure, origins, listing->number);
    }
    free(listings.items);
}

static void explain(struct failure *failure, struct origins *origins,
                    const struct record_failure *record) {
    struct trace *trace = origins->trace;
    *failure = (struct failure){
        .rank = trace->rank,
        .device = record->device,
        .time_ns = record->time_ns,
        .wall_ns = catalog_wall_ns(&trace->catalog, record->time_ns),
        .bytes = known_if(record->bytes > 0, record->bytes),
        .free_bytes = known_if(record->flags & FAILURE_FREE_KNOWN, record->free_bytes),
        .total_bytes = total_bytes_of(&trace->catalog, record->device),
        .api = origins_name(origins, record->api),
        .module = origins_name(origins, record->module),
        .site = origins_of(origins, record->stack),
        .raised = record->flags & FAILURE_FRAMEWORK,
        .lived_ns = known_if(trace->health.ended,
                             floored_difference(trace->health.end.time_ns, record->time_ns)),
    };
    read_holding(failure, origins, record);
    failure->step = failure->holding.step;
    failure->phase = failure->holding.phase;
    place_among_steps(failure, trace);
    if (failure->growth.signs.doubtful)
        failure->step = (struct maybe){0};
    failure->cause = cause_of(failure);
}

void failures_read(struct failures *failures, struct trace *trace,
                   const struct selection *selection) {
    const struct record_failure *last = NULL;
    uint64_t retried = 0;
    for (size_t i = 0; i < trace->catalog.failures.count; i++) {
        const struct record_failure *record = &trace->catalog.failures.items[i];
        retried += !!(record->flags & FAILURE_RETRIED);
        failures->retries = greater(failures->retries, greater(retried, record->retries));
        if (record->flags & FAILURE_RETRIED ||
            (selection_narrows(selection) &&
             !selection_meets(selection, record->time_ns, capped_sum(record->time_ns, 1))))
            continue;
        bool reduced = record->flags & FAILURE_REDUCED;
        failures->reduced += reduced;
        failures->count += !reduced;
        if (!reduced && (!last || record->time_ns >= last->time_ns))
            last = record;
    }
    struct origins origins = {.trace = trace, .strings = &failures->strings};
    if (last)
        explain(&failures->last, &origins, last);
    origins_free(&origins);
}

bool failures_outrank(const struct failures *a, const struct failures *b) {
    if (!a->count || !b->count)
        return a->count > 0;
    if (!a->last.steps_after != !b->last.steps_after)
        return !a->last.steps_after;
    return a->last.wall_ns < b->last.wall_ns;
}

void failures_free(struct failures *failures) {
    holding_free(&failures->last.holding);
    growth_free(&failures->last.growth);
    free(failures->last.calls.items);
    dictionary_free(&failures->strings);
    *failures = (struct failures){0};
}
