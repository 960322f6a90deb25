#include "trace/export/snapshot/torch_snapshot.h"

#include "trace/analysis/words.h"
#include "trace/export/each_process.h"
#include "trace/export/snapshot/torch_pickle.h"
#include "trace/model/timeline.h"

#include <string.h>

struct file {
    struct pickle pickle;
    uint32_t segments_memo, traces_memo;
    size_t devices;
};

struct history {
    struct torch_device *device;
    struct origins *origins;
    struct blocks live, segments;
};

static void begin_entry(struct torch_device *device, const char *action, const struct block *block,
                        uint64_t time_ns) {
    struct pickle *pickle = device->pickle;
    pickle_do(pickle, PICKLE_DICT);
    pickle_do(pickle, PICKLE_MARK);
    torch_word(pickle, "action", action);
    torch_number(pickle, "stream", 0);
    torch_number(pickle, "time_us", catalog_wall_ns(&device->trace->catalog, time_ns) / 1000);
    torch_frames(device, block);
}

static void end_entry(struct pickle *pickle) {
    pickle_do(pickle, PICKLE_SET_ITEMS);
    pickle_do(pickle, PICKLE_APPEND);
}

static void append_entry(struct torch_device *device, const char *action, const struct block *block,
                         uint64_t time_ns) {
    begin_entry(device, action, block, time_ns);
    torch_number(device->pickle, "addr", block->address);
    torch_number(device->pickle, "size", block->bytes);
    end_entry(device->pickle);
}

// Without a framework, each CUDA allocation is a segment and its one block.
static void append_birth(struct torch_device *device, const struct block *block) {
    if (!block_is_tensor(block))
        append_entry(device, "segment_alloc", block, block->born.time_ns);
    if (memory_moment_counts(device->moment, block))
        append_entry(device, "alloc", block, block->born.time_ns);
}

static void append_free(struct torch_device *device, const struct block *block, uint64_t time_ns) {
    if (memory_moment_counts(device->moment, block)) {
        append_entry(device, "free_requested", block, time_ns);
        append_entry(device, "free_completed", block, time_ns);
    }
    if (!block_is_tensor(block))
        append_entry(device, "segment_free", block, time_ns);
}

static bool is_new_segment(struct history *history, const struct block *block) {
    struct torch_device *device = history->device;
    const struct block *last = blocks_find(&device->segments, block);
    struct text owner = origins_of(history->origins, block->stack).owner;
    if (!(last && last->bytes == block->bytes) && !(owner.data && strstr(owner.data, "libc10")))
        return false;
    device->stand_ins |= block->memory == MEMORY_VIRTUAL || block->memory == MEMORY_POOL;
    return !device->stand_ins;
}

// A free has the time of its thread's event before, so one that came after the moment may seem not
// to have.
static bool outlives_moment(const struct torch_device *device, const struct block *block) {
    const struct block *last = blocks_find(&device->moment->state.blocks, block);
    return last && last->born.time_ns && last->born.time_ns == block->born.time_ns;
}

static void take_event(struct history *history, const struct block *block) {
    struct torch_device *device = history->device;
    bool counts = memory_moment_counts(device->moment, block);
    if (!counts && (block_is_tensor(block) || device->stand_ins))
        return;
    struct blocks *live = counts ? &history->live : &history->segments;
    const struct block *found = blocks_find(live, block);
    if (counts)
        torch_touch(device, block);
    if (!block->freed.time_ns) {
        if (counts || is_new_segment(history, block)) {
            if (found)
                append_free(device, found, block->born.time_ns);
            append_birth(device, block);
            blocks_put(live, block);
        }
    } else if (found && !outlives_moment(device, found)) {
        append_free(device, found, block->freed.time_ns);
        blocks_remove(live, found);
    } else if (!found && counts) {
        append_free(device, block, block->freed.time_ns);
    }
}

// Where a free was lost, it stands at the next use of the address, or else here at the end.
static void free_leftovers(const struct history *history) {
    const struct device_moment *moment = history->device->moment;
    for (size_t i = 0; i < history->live.list.count; i++) {
        const struct block *block = &history->live.list.items[i];
        if (memory_moment_counts(moment, block) && !blocks_find(&moment->state.blocks, block)) {
            torch_touch(history->device, block);
            append_free(history->device, block, moment->state.at.time_ns);
        }
    }
}

static void append_events(struct torch_device *device, struct origins *origins,
                          const listing_list *listings) {
    const struct snapshot *last = &device->moment->state;
    uint64_t from_ns = device->moment->traced_from_ns.value;
    struct snapshot first;
    snapshot_of_events(&first, device->trace, listings, last->device,
                       floored_difference(from_ns, 1));
    struct history history = {.device = device, .origins = origins};
    if (device->moment->framework)
        torch_find_segments(device, &first, origins, &history.segments);
    history.live = first.blocks;
    struct selection selection = selection_between(device->trace, from_ns, last->at.time_ns + 1);
    struct timeline *timeline =
        timeline_open(device->trace, KIND(TENSOR) | KIND(ALLOCATION), &selection);
    for (const struct event *event; (event = timeline_next(timeline));) {
        bool is_tensor = event->kind == RECORD_TENSOR;
        struct block block = is_tensor ? block_of_tensor(&event->record.tensor)
                                       : block_of_allocation(&event->record.allocation);
        unsigned ordinal =
            is_tensor ? event->record.tensor.device : event->record.allocation.device;
        if (event->timing == TIMING_GOOD && ordinal == last->device)
            take_event(&history, &block);
    }
    timeline_close(timeline);
    free_leftovers(&history);
    blocks_free(&history.live);
    blocks_free(&history.segments);
}

// Outside a window, all that is known of the past is when each live block was born.
static void append_births(struct torch_device *device) {
    const struct blocks *blocks = &device->moment->state.blocks;
    pair_list order = {0}, scratch = {0};
    for (size_t i = 0; i < blocks->list.count; i++) {
        const struct block *block = &blocks->list.items[i];
        if (block->born.time_ns && memory_moment_counts(device->moment, block))
            *LIST_ADD(order) = (struct pair){block->born.time_ns, i};
    }
    pairs_sort(&order, &scratch);
    for (size_t i = 0; i < order.count; i++)
        append_birth(device, &blocks->list.items[order.items[i].value]);
    notes_say(device->notes, device->trace->rank,
              "The moment was not traced, so the timeline has only the births of the blocks that "
              "were live then.");
    free(order.items);
    free(scratch.items);
}

// Going back in time, the viewer joins an unmapped span to its neighbours, so earlier blocks fit.
static void append_unmappings(struct torch_device *device) {
    pair_list spans = torch_fit_stand_ins(device);
    for (size_t i = 0; i < spans.count; i++) {
        struct pair span = spans.items[i];
        append_entry(device, "segment_unmap",
                     &(struct block){.address = span.key, .bytes = span.value - span.key},
                     device->moment->state.at.time_ns);
    }
    free(spans.items);
}

static void append_failure(struct torch_device *device, const struct failure *failure) {
    const struct catalog *catalog = &device->trace->catalog;
    struct block asked = {0};
    for (size_t i = 0; i < catalog->failures.count; i++)
        if (catalog->failures.items[i].time_ns == failure->time_ns)
            asked = (struct block){.stack = catalog->failures.items[i].stack,
                                   .module = catalog->failures.items[i].module};
    begin_entry(device, "oom", &asked, failure->time_ns);
    pickle_text(device->pickle, text_of("size"));
    pickle_number(device->pickle, failure->bytes);
    pickle_text(device->pickle, text_of("device_free"));
    pickle_number(device->pickle, failure->free_bytes);
    end_entry(device->pickle);
}

// The viewer cannot take an object off its stack, so a list is stored under its key anew each time
// that it has grown.
static void reopen(struct file *file, const char *key, uint32_t memo) {
    pickle_text(&file->pickle, text_of(key));
    pickle_recall(&file->pickle, memo);
}

static void write_device(struct file *file, struct torch_device *device,
                         const struct memory_moment *moment) {
    struct pickle *pickle = &file->pickle;
    struct dictionary strings = {0};
    struct origins origins = {.trace = device->trace, .strings = &strings};
    if (device->moment->framework) {
        device->stand_ins = !trace_has_ledger(device->trace);
        torch_find_segments(device, &device->moment->state, &origins, &device->segments);
    }
    reopen(file, "device_traces", file->traces_memo);
    for (; file->devices <= device->index; file->devices++) {
        pickle_do(pickle, PICKLE_LIST);
        if (file->devices < device->index)
            pickle_do(pickle, PICKLE_APPEND);
    }
    if (device->moment->traced_from_ns.known)
        append_events(device, &origins, &moment->listings);
    else
        append_births(device);
    if (device->stand_ins)
        append_unmappings(device);
    if (moment->at == AT_FAILURE)
        append_failure(device, &moment->profile.failures.last);
    pickle_do(pickle, PICKLE_APPEND);
    pickle_do(pickle, PICKLE_SET_ITEM);
    reopen(file, "segments", file->segments_memo);
    torch_write_segments(device);
    pickle_do(pickle, PICKLE_SET_ITEM);

    origins_free(&origins);
    dictionary_free(&strings);
    idmap_free(&device->frame_keys);
    blocks_free(&device->segments);
    free(device->frame_memos.items);
    free(device->touched.items);
}

// A snapshot knows no processes, so a GPU whose number is taken gets the next.
static void write_process(struct file *file, struct exported *process) {
    struct memory_moment moment;
    memory_moment_read(&moment, process->trace, &process->selection, process->request->view.at,
                       &process->notes);
    for (size_t i = 0; i < moment.devices.count; i++) {
        unsigned ordinal = moment.devices.items[i].state.device;
        struct torch_device device = {.pickle = &file->pickle,
                                      .trace = process->trace,
                                      .notes = &process->notes,
                                      .moment = &moment.devices.items[i],
                                      .index = greater(file->devices, ordinal)};
        if (device.index != ordinal)
            notes_say(&process->notes, process->trace->rank,
                      "GPU %u is device %zu in the snapshot.", ordinal, device.index);
        write_device(file, &device, &moment);
    }
    memory_moment_free(&moment);
}

static uint32_t add_list(struct pickle *pickle, const char *key) {
    pickle_text(pickle, text_of(key));
    pickle_do(pickle, PICKLE_LIST);
    uint32_t memo = pickle_remember(pickle);
    pickle_do(pickle, PICKLE_SET_ITEM);
    return memo;
}

void torch_snapshot_write(FILE *out, const struct export_request *request) {
    struct file file = {.pickle.out = out};
    pickle_start(&file.pickle);
    pickle_do(&file.pickle, PICKLE_DICT);
    file.segments_memo = add_list(&file.pickle, "segments");
    file.traces_memo = add_list(&file.pickle, "device_traces");
    for (struct exported process = {.request = request}; each_process(&process);)
        write_process(&file, &process);
    pickle_finish(&file.pickle);
}
