// What `gpushim export -f chrome` adds to torch.profiler's dialect.
#include "trace/analysis/words.h"
#include "trace/common/step_event.h"
#include "trace/import/chrome_reader.h"
#include "trace/import/phrase.h"

void chrome_own_process(struct chrome_reader *reader, struct pid *pid) {
    (void)reader;
    (void)pid;
}

// A thread's modules, and its ranges in each NVTX domain, have rows of their own.
void chrome_own_thread(struct row *row) {
    struct text rest = row->name;
    row->started = text_is(rest, "started ranges");
    if (!phrase_take(&rest, "thread "))
        return;
    row->thread = phrase_take_number(&rest);
    if (row->thread.value != row->number.value)
        row->name = text_of("");
}

// Our [memory] events are CUDA's allocations.
void chrome_own_allocation(struct draft *tensor) {
    struct record_tensor was = tensor->record.tensor;
    tensor->kind = RECORD_ALLOCATION;
    tensor->flags = 0;
    tensor->record.allocation = (struct record_allocation){
        .address = was.address,
        .bytes = was.bytes,
        .live_bytes = was.allocated_bytes,
        .thread = was.thread,
        .device = was.device,
        .memory = was.device == DEVICE_HOST ? MEMORY_PINNED : MEMORY_PLAIN,
        .freed = was.freed};
}

void draft_phase(struct chrome_reader *reader, struct draft *draft) {
    for (unsigned phase = STEP_PHASE_FORWARD; phase < STEP_PHASE_LIMIT; phase++) {
        if (reader->row->part->own &&
            text_is(event_text(&reader->event, KEY_NAME), words_phase(phase))) {
            draft->kind = RECORD_PHASE;
            draft->record.phase = (struct record_phase){.phase = (uint8_t)phase};
            return;
        }
    }
    draft_plain(reader, draft);
}

void draft_untimed(struct chrome_reader *reader, struct draft *draft) {
    (event_has(&reader->event, ARG_GRID) ? draft_kernel : draft_transfer)(reader, draft);
}

void draft_counter(struct chrome_reader *reader, struct draft *draft) {
    (void)draft;
    reader->unread += !reader->row->part->own;
}
