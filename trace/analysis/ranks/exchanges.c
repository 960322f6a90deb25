#include "trace/analysis/ranks/exchanges.h"

#include "trace/analysis/kernel_classes.h"

enum { MOST_EXCHANGES = 1 << 18 };

static const struct {
    const char *word, *kernel_words;
} operations[OPERATION_LIMIT] = {
    [OPERATION_UNKNOWN] = {"unknown", NULL},
    [OPERATION_ALL_REDUCE] = {"all_reduce", "allreduce all_reduce cross_device_reduce"},
    [OPERATION_ALL_GATHER] = {"all_gather", "allgather all_gather"},
    [OPERATION_REDUCE_SCATTER] = {"reduce_scatter", "reducescatter reduce_scatter"},
    [OPERATION_BROADCAST] = {"broadcast", "broadcast"},
    [OPERATION_REDUCE] = {"reduce", "kernel_reduce_"},
    [OPERATION_ALL_TO_ALL] = {"all_to_all", "alltoall all_to_all"},
    [OPERATION_GATHER] = {"gather", NULL},
    [OPERATION_SCATTER] = {"scatter", NULL},
    [OPERATION_SEND] = {"send_receive", "sendrecv"},
    [OPERATION_RECEIVE] = {"send_receive", NULL},
};

bool operation_holds_all(unsigned operation) {
    return operation == OPERATION_ALL_REDUCE || operation == OPERATION_ALL_GATHER ||
           operation == OPERATION_REDUCE_SCATTER || operation == OPERATION_ALL_TO_ALL;
}

const char *operation_word(unsigned operation) {
    return operations[operation < OPERATION_LIMIT ? operation : OPERATION_UNKNOWN].word;
}

const char *operation_call_word(unsigned operation) {
    if (operation == OPERATION_SEND || operation == OPERATION_RECEIVE)
        return operation == OPERATION_SEND ? "send" : "receive";
    return operation_word(operation);
}

static uint8_t operation_of_name(struct text name) {
    for (unsigned operation = 0; operation < OPERATION_LIMIT; operation++)
        if (operations[operation].kernel_words &&
            name_has_one_of(name, operations[operation].kernel_words))
            return (uint8_t)operation;
    return OPERATION_UNKNOWN;
}

void exchanges_add_calls(struct exchanges *exchanges, const struct cursor *cursor) {
    LIST_RESERVE(exchanges->asked, exchanges->asked.count + cursor->picks.count);
    for (size_t i = 0; i < cursor->picks.count && exchanges->asked.count < 2 * MOST_EXCHANGES;
         i++) {
        struct record_collective call;
        batch_record(&cursor->batch, cursor->picks.items[i].row, &call);
        if (call.correlation && !(call.flags & (COLLECTIVE_CAPTURED | COLLECTIVE_FAILED)))
            *LIST_ADD(exchanges->asked) = call;
    }
}

// Until the list is finished, `circle` holds the kernel's correlation.
void exchanges_add_kernel(struct exchanges *exchanges, const struct cursor *cursor, size_t row,
                          uint64_t step) {
    if (exchanges->list.count == MOST_EXCHANGES) {
        exchanges->left_out++;
        return;
    }
    const uint64_t *const *columns = cursor->batch.columns;
    struct catalog *catalog = &cursor->trace->catalog;
    size_t name = catalog_name_index(catalog, columns[COLUMN_kernel_name][row]);
    LIST_RESERVE(exchanges->name_meanings, name + 1);
    uint8_t *meaning = &exchanges->name_meanings.items[name];
    if (!*meaning)
        *meaning = 1 + operation_of_name(catalog->names.texts.items[name]);
    *LIST_ADD(exchanges->list) = (struct exchange){
        .circle = columns[COLUMN_kernel_correlation][row],
        .start_ns = catalog_wall_ns(catalog, columns[COLUMN_kernel_start_ns][row]),
        .duration_ns = columns[COLUMN_kernel_duration_ns][row],
        .step = step,
        .device = (uint16_t)columns[COLUMN_kernel_device][row],
        .operation = *meaning - 1};
}

static uint64_t mixed(uint64_t a, uint64_t b) {
    a = (a ^ a >> 31) * UINT64_C(0x9e3779b97f4a7c15);
    return (a ^ a >> 29) + b;
}

static bool is_pairwise(const struct record_collective *call) {
    return call->operation == OPERATION_SEND || call->operation == OPERATION_RECEIVE;
}

// The sender's place and then the receiver's, which both ends spell alike.
static uint64_t route_of(const struct record_collective *call, uint64_t place) {
    uint64_t peer = call->peer - 1;
    return call->operation == OPERATION_SEND ? place << 32 | peer : peer << 32 | place;
}

// The calls that one kernel carries out on one communicator.
struct bundle {
    const struct record_collective *lead;
    uint64_t bytes, sent_bytes, sends, receives;
};

static struct bundle bundle_of(const struct exchanges *exchanges, const struct pair *links,
                               size_t count, uint64_t place) {
    struct bundle bundle = {.lead = &exchanges->asked.items[links->value]};
    for (size_t i = 0; i < count && links[i].key == links->key; i++) {
        const struct record_collective *call = &exchanges->asked.items[links[i].value];
        if (call->communicator != bundle.lead->communicator ||
            is_pairwise(call) != is_pairwise(bundle.lead))
            continue;
        capped_add(&bundle.bytes, call->bytes);
        bundle.sends += call->operation == OPERATION_SEND;
        bundle.receives += call->operation == OPERATION_RECEIVE;
        if (call->operation == OPERATION_SEND)
            capped_add(&bundle.sent_bytes, call->bytes);
        if (is_pairwise(call) && route_of(call, place) < route_of(bundle.lead, place))
            bundle.lead = call;
    }
    return bundle;
}

// In a small pipeline, a stage's neighbours are all the others; only an all-to-all sends to itself.
static bool reaches_all(const struct bundle *bundle, uint32_t size) {
    return size > 1 && lesser(bundle->sends, bundle->receives) >= size - (size > 3);
}

static void describe(struct exchanges *exchanges, struct exchange *exchange,
                     const struct record_communicator *communicator, struct bundle bundle) {
    const struct record_collective *lead = bundle.lead;
    uint64_t kind = OPERATION_UNKNOWN;
    exchange->communicator = lead->communicator;
    exchange->sequence = communicator->identity ? lead->sequence : 0;
    exchange->bytes = bundle.bytes;
    exchange->size = communicator->size;
    if (lead->operation && lead->operation < OPERATION_LIMIT)
        exchange->operation = lead->operation;
    if (!is_pairwise(lead)) {
        kind = exchange->sequence ? OPERATION_LIMIT : exchange->operation;
    } else if (reaches_all(&bundle, communicator->size)) {
        kind = exchange->operation = OPERATION_ALL_TO_ALL;
        exchange->bytes = bundle.sent_bytes;
        idmap_add(&exchanges->all_to_all, lead->communicator);
    } else {
        bool placed = lead->peer && communicator->size;
        kind = mixed(OPERATION_SEND, placed ? route_of(lead, communicator->rank) : FOREVER);
        exchange->operation = OPERATION_SEND;
        exchange->sequence = placed ? exchange->sequence : 0;
        exchange->size = 2;
        idmap_add(&exchanges->pairwise, lead->communicator);
    }
    exchange->circle = mixed(mixed(communicator->identity, kind), !exchange->sequence);
}

// Kernels are nearly in order already, and most processes have few circles.
static void sort_by_circle(struct exchanges *exchanges, pair_list *order, pair_list *scratch) {
    const struct exchange *items = exchanges->list.items;
    size_t count = exchanges->list.count;
    order->count = 0;
    for (size_t i = 0; i < count; i++)
        *LIST_ADD(*order) = (struct pair){items[i].start_ns, i};
    pairs_sort(order, scratch);
    for (size_t i = 0; i < count; i++) {
        const struct exchange *exchange = &items[order->items[i].value];
        order->items[i].key =
            mixed(mixed(exchange->circle, exchange->communicator), exchange->device);
    }
    pairs_sort(order, scratch);
    struct exchange *sorted = heap_zeroed(count + 1, sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[i] = items[order->items[i].value];
    free(exchanges->list.items);
    exchanges->list.items = sorted;
    exchanges->list.capacity = count + 1;
}

void exchanges_finish(struct exchanges *exchanges, const struct catalog *catalog) {
    static const struct record_communicator unknown;
    pair_list links = {0}, scratch = {0};
    for (size_t i = 0; i < exchanges->asked.count; i++)
        *LIST_ADD(links) = (struct pair){exchanges->asked.items[i].correlation, i};
    pairs_sort(&links, &scratch);
    for (size_t i = 0, at = 0; i < exchanges->list.count; i++) {
        struct exchange *exchange = &exchanges->list.items[i];
        bool is_next = at + 1 < links.count && links.items[at].key < exchange->circle &&
                       links.items[at + 1].key == exchange->circle;
        at = is_next ? at + 1 : pairs_search(&links, exchange->circle);
        if (at == links.count || links.items[at].key != exchange->circle) {
            exchange->circle = exchange->operation;
            exchanges->unplaced_sends |= exchange->operation == OPERATION_SEND;
            continue;
        }
        uint64_t number = exchanges->asked.items[links.items[at].value].communicator;
        const struct record_communicator *on = catalog_communicator(catalog, number) ?: &unknown;
        describe(exchanges, exchange, on,
                 bundle_of(exchanges, links.items + at, links.count - at, on->rank));
    }
    sort_by_circle(exchanges, &links, &scratch);
    free(links.items);
    free(scratch.items);
}

void exchanges_free(struct exchanges *exchanges) {
    free(exchanges->list.items);
    free(exchanges->asked.items);
    free(exchanges->name_meanings.items);
    idmap_free(&exchanges->pairwise);
    idmap_free(&exchanges->all_to_all);
}
