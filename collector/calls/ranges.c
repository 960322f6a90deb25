#include "collector/calls/ranges.h"

#include <string.h>

#include "collector/base/clock.h"
#include "collector/names.h"
#include "collector/steps/events.h"
#include "collector/steps/steps.h"
#include "collector/windows/windows.h"
#include "trace/common/detector.h"
#include "trace/common/glob.h"

enum { STARTED_LIMIT = 4096 };

_Static_assert(sizeof(struct record_range) + RANGE_TEXT_LIMIT_BYTES <= RING_RECORD_LIMIT_BYTES,
               "a range and its text fit in a ring");

// Untouched, and so free, until a job starts ranges.
static struct started {
    _Atomic uint64_t id; // its slot and a serial number, so that ending it twice is harmless
    struct open_range range;
    char text[RANGE_TEXT_LIMIT_BYTES];
} started[STARTED_LIMIT];
static slot_word started_taken[SLOT_WORDS(STARTED_LIMIT)];
static _Atomic uint64_t started_count;

static struct thread *current_thread(void) {
    return state_is_alive() ? threads_current() : NULL;
}

static void lose_range(void) {
    if (windows_are_tracing(RECORDS_NVTX))
        state_lose(LOSS_RANGES, 1);
}

static void apply_rules(struct open_range *range, struct label label) {
    const struct settings *settings = &state.settings;
    struct text text = names_text(label.name);
    if (!label.name && label.text)
        text = (struct text){label.text, (uint32_t)strnlen(label.text, NAME_LIMIT_BYTES)};
    struct name_traits traits = detector_range_traits(settings, text.data, text.size);
    range->identity = traits.identity;
    range->traits = traits.traits;
    range->ends_step =
        settings->step_on == STEP_ON_NVTX && glob_match(settings->step_glob, text.data, text.size);
    range->holds_window = settings->capture == CAPTURE_RANGE &&
                          glob_match(settings->capture_glob, text.data, text.size);
}

// A text travels with its record, since a job can make new ones for ever. One that does not fit
// in `room` goes to the name table, or is cut if that is full.
static struct open_range describe(struct thread *thread, struct label label, size_t room) {
    struct open_range range = {.domain = label.domain, .name = label.name, .thread = thread->id};
    range.by_api = label.by_api;
    apply_rules(&range, label);
    if (label.name || !label.text)
        return range;
    if (room > RANGE_TEXT_LIMIT_BYTES)
        room = RANGE_TEXT_LIMIT_BYTES;
    size_t size = strnlen(label.text, room + 1);
    if (size > room)
        range.name = names_intern(label.text, NAME_OF_LABEL);
    range.text_size = range.name ? 0 : (uint16_t)(size > room ? room : size);
    return range;
}

static void begin(struct open_range *range, struct label label, char *text) {
    if (range->text_size)
        memcpy(text, label.text, range->text_size);
    if (range->holds_window)
        windows_range(true);
    range->start_ns = clock_now_ns();
}

static void write_range(struct thread *thread, const struct open_range *range, const char *text,
                        enum range_shape shape, uint8_t flags) {
    if (!windows_traced_since(RECORDS_NVTX, range->start_ns))
        return;
    uint64_t end_ns = shape == RANGE_MARK ? range->start_ns : clock_now_ns();
    struct record_range *record =
        threads_reserve(thread, RECORD_RANGE, sizeof *record + range->text_size);
    if (!record)
        return;
    if (range->text_size)
        memcpy(record + 1, text, range->text_size);
    *record = (struct record_range){.start_ns = range->start_ns,
                                    .duration_ns = end_ns - range->start_ns,
                                    .thread = range->thread,
                                    .domain = range->domain,
                                    .name = range->name,
                                    .depth = range->depth,
                                    .shape = (uint8_t)shape,
                                    .flags = flags,
                                    .text = {(const char *)(record + 1), range->text_size}};
    threads_commit(thread);
}

// Once it has been told of for one step, a range has a say in the next only if it launches in it.
static void tell_of(struct thread *thread, const struct open_range *range, enum range_shape shape) {
    if (!range->traits || range->told_launches == thread->launches + 1)
        return;
    uint64_t end_ns = shape == RANGE_MARK ? range->start_ns : clock_now_ns();
    events_note(thread, (struct step_event){.kind = EVENT_RANGE,
                                            .time_ns = end_ns,
                                            .span_ns = end_ns - range->start_ns,
                                            .identity = range->identity,
                                            .traits = range->traits});
}

void ranges_tell_open(struct thread *thread) {
    for (uint32_t i = 0; i < thread->ranges.count; i++) {
        tell_of(thread, &thread->ranges.ranges[i], RANGE_PUSHED);
        thread->ranges.ranges[i].told_launches = thread->launches + 1;
    }
}

static void tell_steps(struct thread *thread, const struct open_range *range,
                       enum range_shape shape) {
    tell_of(thread, range, shape);
    if (range->ends_step)
        steps_end(thread, SOURCE_NVTX);
}

static void finish(struct thread *thread, const struct open_range *range, const char *text,
                   enum range_shape shape, uint8_t flags) {
    if (state_phase() == PHASE_RUNNING) {
        write_range(thread, range, text, shape, flags);
        if (!(flags & RANGE_UNCLOSED))
            tell_steps(thread, range, shape);
    }
    if (range->holds_window)
        windows_range(false);
}

// Each domain nests by itself, so the top of one may lie below ranges of others.
static int top_of_domain(const struct range_stack *stack, uint32_t domain) {
    int index = (int)stack->count - 1;
    while (index >= 0 && stack->ranges[index].domain != domain)
        index--;
    return index;
}

int ranges_push(struct label label) {
    struct thread *thread = current_thread();
    if (!thread)
        return -1;
    struct range_stack *stack = &thread->ranges;
    if (stack->count == RANGE_DEPTH_LIMIT) {
        lose_range();
        return RANGE_DEPTH_LIMIT + (int)stack->untracked++;
    }
    int parent = top_of_domain(stack, label.domain);
    struct open_range *range = &stack->ranges[stack->count];
    *range = describe(thread, label, sizeof stack->text - stack->text_used_bytes);
    range->depth = parent < 0 ? 0 : (uint16_t)(stack->ranges[parent].depth + 1);
    begin(range, label, stack->text + stack->text_used_bytes);
    stack->text_used_bytes += range->text_size;
    stack->count++;
    return range->depth;
}

static int pop_at(struct thread *thread, uint32_t index, uint8_t flags) {
    struct range_stack *stack = &thread->ranges;
    struct open_range range = stack->ranges[index];
    size_t later_bytes = 0;
    for (uint32_t i = index + 1; i < stack->count; i++) {
        later_bytes += stack->ranges[i].text_size;
        stack->ranges[i - 1] = stack->ranges[i];
    }
    stack->count--;
    stack->text_used_bytes -= range.text_size;
    char *text = stack->text + stack->text_used_bytes - later_bytes;
    finish(thread, &range, text, RANGE_PUSHED, flags);
    if (later_bytes)
        memmove(text, text + range.text_size, later_bytes);
    return range.depth;
}

static int pop(uint32_t domain, bool by_api) {
    struct thread *thread = current_thread();
    if (!thread)
        return -1;
    if (thread->ranges.untracked)
        return RANGE_DEPTH_LIMIT + (int)--thread->ranges.untracked;
    for (uint32_t index = thread->ranges.count; index--;) {
        const struct open_range *range = &thread->ranges.ranges[index];
        if (range->domain == domain && range->by_api == by_api)
            return pop_at(thread, index, 0);
    }
    return -1;
}

int ranges_pop(uint32_t domain) {
    return pop(domain, false);
}

void ranges_pop_by_api(void) {
    pop(0, true);
}

void ranges_abandon(struct thread *thread) {
    thread->ranges.untracked = 0;
    while (thread->ranges.count)
        pop_at(thread, thread->ranges.count - 1, RANGE_UNCLOSED);
}

uint64_t ranges_start(struct label label) {
    struct thread *thread = current_thread();
    if (!thread)
        return 0;
    size_t slot = slots_take(started_taken, STARTED_LIMIT);
    if (slot == SLOT_NONE) {
        lose_range();
        return 0;
    }
    struct started *entry = &started[slot];
    entry->range = describe(thread, label, sizeof entry->text);
    begin(&entry->range, label, entry->text);
    uint64_t id = (atomic_fetch_add(&started_count, 1) + 1) * STARTED_LIMIT + slot;
    atomic_store(&entry->id, id);
    return id;
}

static void end_started(struct thread *thread, uint64_t id, uint8_t flags) {
    struct started *entry = &started[id % STARTED_LIMIT];
    if (!id || !atomic_compare_exchange_strong(&entry->id, &(uint64_t){id}, 0))
        return;
    finish(thread, &entry->range, entry->text, RANGE_STARTED, flags);
    slots_give(started_taken, id % STARTED_LIMIT);
}

void ranges_end(uint64_t id) {
    struct thread *thread = current_thread();
    if (thread)
        end_started(thread, id, 0);
}

void ranges_abandon_started(struct thread *thread) {
    uint64_t ever_started = atomic_load(&started_count);
    for (size_t slot = 0; slot < STARTED_LIMIT && slot < ever_started; slot++)
        end_started(thread, atomic_load(&started[slot].id), RANGE_UNCLOSED);
}

void ranges_mark(struct label label) {
    struct thread *thread = current_thread();
    if (!thread)
        return;
    struct open_range mark = describe(thread, label, RANGE_TEXT_LIMIT_BYTES);
    mark.holds_window = false;
    mark.start_ns = clock_now_ns();
    finish(thread, &mark, label.text, RANGE_MARK, 0);
}
