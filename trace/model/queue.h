// Numbers that wait for their time: a binary heap. Zeroed, it is empty. One thread a queue.
#ifndef GPUSHIM_MODEL_QUEUE_H
#define GPUSHIM_MODEL_QUEUE_H

#include "trace/model/heap.h"
#include "trace/model/number.h"

struct turn {
    uint64_t time_ns;
    uint32_t rank; // of equal times, the lower goes first
    uint32_t value;
};

typedef LIST(struct turn) turn_queue; // the first item is the next

void queue_add(turn_queue *queue, struct turn turn);
void queue_replace_next(turn_queue *queue, struct turn turn);
struct turn queue_take(turn_queue *queue);

static inline uint64_t queue_next_ns(const turn_queue *queue) {
    return queue->count ? queue->items[0].time_ns : FOREVER;
}

#endif
