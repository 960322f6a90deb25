#include "collector/torch/lineage.h"

#include "collector/stacks/stacks.h"

enum { CALLS_KEPT = 1 << 16, NODES_KEPT = 1 << 17 };

// An entry is written by one thread and read by another, which PyTorch orders. Only an entry that
// is being overwritten is not so, and each reader checks the key after the rest.
static struct tables {
    struct kept_call {
        _Atomic uint32_t number, parent, path, class_name;
    } calls[CALLS_KEPT];
    struct kept_node {
        _Atomic uint64_t sequence;
        _Atomic uint32_t call, stack;
        atomic_bool claimed;
    } nodes[NODES_KEPT];
} * tables;

#define GET(field) atomic_load_explicit(&(field), memory_order_acquire)
#define SET(field, value) atomic_store_explicit(&(field), value, memory_order_release)

bool lineage_init(void) {
    tables = slots_map(sizeof *tables);
    return tables != NULL;
}

void lineage_add_call(struct module_call *call) {
    static uint32_t last_number;
    last_number = last_number == UINT32_MAX ? 1 : last_number + 1;
    call->number = last_number;
    struct kept_call *kept = &tables->calls[call->number % CALLS_KEPT];
    SET(kept->number, call->number);
    SET(kept->parent, call->parent);
    SET(kept->path, call->path);
    SET(kept->class_name, call->class_name);
}

struct module_call lineage_call(uint32_t number) {
    struct kept_call *kept = &tables->calls[number % CALLS_KEPT];
    struct module_call call = {number, GET(kept->parent), GET(kept->path), GET(kept->class_name)};
    return number && GET(kept->number) == number ? call : (struct module_call){0};
}

// Threads that count alike start far apart.
static struct kept_node *node_for(uint64_t sequence) {
    enum { SPREAD = 81007 };
    return &tables->nodes[(sequence + (sequence >> SEQUENCE_BITS) * SPREAD) % NODES_KEPT];
}

static uint64_t first_kept(uint64_t number, uint64_t end) {
    return number < end && end - number > NODES_KEPT ? end - NODES_KEPT : number;
}

void lineage_settle(struct work *work) {
    uint64_t next = libtorch.next_sequence();
    for (uint64_t number = first_kept(work->settled, next); number < next; number++) {
        struct kept_node *node = node_for(work->sequence_base + number);
        SET(node->sequence, work->sequence_base + number);
        SET(node->call, work->call);
        SET(node->stack, 0);
        SET(node->claimed, false);
    }
    work->settled = next;
}

// NULL if it is yet to be settled, or has been forgotten.
static struct kept_node *own_node(const struct work *work, uint64_t number) {
    uint64_t sequence = work->sequence_base + number;
    struct kept_node *node = node_for(sequence);
    return number < work->settled && GET(node->sequence) == sequence ? node : NULL;
}

void lineage_add_stack(struct work *work, uint64_t number) {
    uint32_t stack = 0;
    for (number = first_kept(number, work->settled); number < work->settled; number++) {
        struct kept_node *node = own_node(work, number);
        if (!node || GET(node->stack))
            continue;
        if (!stack && !(stack = stacks_capture_python(work->thread)))
            return;
        SET(node->stack, stack);
    }
}

uint64_t lineage_claim(struct work *work, uint64_t number) {
    struct kept_node *node = own_node(work, number);
    if (!node || GET(node->claimed))
        return 0;
    SET(node->claimed, true);
    return work->sequence_base + number;
}

struct node_origin lineage_origin(uint64_t sequence) {
    struct kept_node *node = node_for(sequence);
    struct node_origin origin = {GET(node->call), GET(node->stack)};
    return GET(node->sequence) == sequence ? origin : (struct node_origin){0};
}
