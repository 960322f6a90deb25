// An entry lies within PROBES slots of where its key hashes. A search looks at all of them, so a
// removal needs no tombstone. Tables grow fourfold and are tried in turn, so that a job with few
// blocks touches, and a listing walks, little memory.
#include "collector/memory/ledger.h"

#include "collector/base/slots.h"

enum { PROBES = 16 };

#define GET(field) atomic_load_explicit(&slot->field, memory_order_acquire)

HOT_DATA struct ledgers ledgers;

static size_t table_slots(int table) {
    return ((size_t)1 << (LEDGER_FIRST_BITS + 2 * table)) + PROBES;
}

static inline bool fill(struct ledger_slot *slot, uint32_t stamp,
                        const struct ledger_entry *entry) {
    uint32_t use = ledger_next_use(stamp);
    if (!atomic_compare_exchange_strong(&slot->stamp, &stamp, use | LEDGER_FILLING))
        return false;
    ledger_write(slot, use, entry);
    return true;
}

bool ledger_overwrite(struct ledger_slot *slot, const struct ledger_entry *entry) {
    uint32_t stamp = GET(stamp);
    return (stamp & LEDGER_STAGE_MASK) != LEDGER_FILLING && fill(slot, stamp, entry);
}

HOT bool ledger_add(struct ledger *ledger, const struct ledger_entry *entry) {
    for (int table = 0; table < LEDGER_TABLES; table++) {
        struct ledger_slot *first = ledger->tables[table];
        if (!first)
            first = slots_map_once(&ledger->tables[table], table_slots(table) * sizeof *first);
        if (!first)
            return false;
        first += ledger_home(table, entry->key);
        for (struct ledger_slot *slot = first; slot < first + PROBES; slot++) {
            uint32_t stamp = GET(stamp);
            if ((stamp & LEDGER_STAGE_MASK) == LEDGER_EMPTY && fill(slot, stamp, entry))
                return true;
        }
    }
    return false;
}

bool ledger_copy(struct ledger_slot *slot, struct ledger_entry *entry) {
    uint32_t stamp = GET(stamp);
    if ((stamp & LEDGER_STAGE_MASK) != LEDGER_FULL)
        return false;
    uint32_t detail = GET(detail);
    *entry = (struct ledger_entry){.key = GET(key),
                                   .bytes = GET(bytes),
                                   .owner = GET(owner),
                                   .born = GET(born),
                                   .placed = GET(placed),
                                   .stack = GET(stack),
                                   .module = GET(module),
                                   .epoch = GET(epoch),
                                   .device = (uint16_t)detail,
                                   .space = (uint8_t)(detail >> 16),
                                   .memory = (uint8_t)(detail >> 24)};
    return GET(stamp) == stamp;
}

static inline bool holds(struct ledger_slot *slot, enum ledger_space space, uint64_t key) {
    uint32_t stamp = GET(stamp);
    return GET(key) == key && (stamp & LEDGER_STAGE_MASK) == LEDGER_FULL &&
           (uint8_t)(GET(detail) >> 16) == space && GET(stamp) == stamp;
}

HOT struct ledger_slot *ledger_find(struct ledger *ledger, enum ledger_space space, uint64_t key) {
    for (int table = 0; table < LEDGER_TABLES; table++) {
        struct ledger_slot *first = ledger->tables[table];
        if (!first)
            break;
        first += ledger_home(table, key);
        for (struct ledger_slot *slot = first; slot < first + PROBES; slot++)
            if (holds(slot, space, key))
                return slot;
    }
    return NULL;
}

struct ledger_slot *ledger_release(struct ledger *ledger, enum ledger_space space, uint64_t key) {
    struct ledger_slot *slot = ledger_find(ledger, space, key);
    return slot && atomic_fetch_sub(&slot->references, 1) == 1 ? slot : NULL;
}

static void each_of(struct ledger_slot *slots, size_t count, ledger_visitor *visit, void *context) {
    struct ledger_entry entry;
    for (size_t i = 0; slots && i < count; i++)
        if (ledger_copy(&slots[i], &entry))
            visit(&slots[i], &entry, context);
}

void ledger_each(struct ledger *ledger, ledger_visitor *visit, void *context) {
    each_of(ledger->packed_slots, ledger->packed_count, visit, context);
    for (int table = 0; table < LEDGER_TABLES; table++)
        each_of(ledger->tables[table], table_slots(table), visit, context);
}
