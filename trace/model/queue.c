#include "trace/model/queue.h"

static bool is_before(struct turn a, struct turn b) {
    return a.time_ns != b.time_ns ? a.time_ns < b.time_ns : a.rank < b.rank;
}

void queue_add(turn_queue *queue, struct turn turn) {
    LIST_RESERVE(*queue, queue->count + 1);
    size_t at = queue->count++;
    for (; at && is_before(turn, queue->items[(at - 1) / 2]); at = (at - 1) / 2)
        queue->items[at] = queue->items[(at - 1) / 2];
    queue->items[at] = turn;
}

void queue_replace_next(turn_queue *queue, struct turn turn) {
    struct turn *items = queue->items;
    size_t at = 0;
    for (size_t child = 1; child < queue->count; at = child, child = 2 * at + 1) {
        child += child + 1 < queue->count && is_before(items[child + 1], items[child]);
        if (!is_before(items[child], turn))
            break;
        items[at] = items[child];
    }
    items[at] = turn;
}

struct turn queue_take(turn_queue *queue) {
    struct turn next = queue->items[0];
    queue->count--;
    queue_replace_next(queue, queue->items[queue->count]);
    return next;
}
