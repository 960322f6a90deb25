#include "collector/memory/births.h"

#include "collector/calls/ticks.h"
#include "collector/memory/high_water.h"
#include "collector/steps/phase_log.h"

// Neither a time nor a reading of the counter has these top bits.
#define PLACED_MARK (UINT64_C(1) << 62)
enum { PHASE_BITS = 8 };

static bool is_placed(const struct ledger_entry *entry) {
    return (entry->placed & (TICKS_MARK | PLACED_MARK)) == PLACED_MARK;
}

static struct birth unpack(const struct ledger_entry *entry, uint64_t time_ns) {
    uint64_t place = is_placed(entry) ? entry->placed & ~PLACED_MARK : 0;
    return (struct birth){time_ns, place >> PHASE_BITS, (uint8_t)place};
}

static void replace(_Atomic uint64_t *field, uint64_t before, uint64_t after) {
    if (before != after)
        atomic_compare_exchange_strong(field, &before, after);
}

static void stamp(struct ledger_slot *slot, const struct ledger_entry *entry, void *unused) {
    (void)unused;
    if (is_placed(entry) || entry->space == LEDGER_MAPPING)
        return;
    uint64_t born_ns = ticks_to_ns(entry->born);
    replace(&slot->born, entry->born, born_ns);
    struct placing placing = phase_log_place(born_ns);
    if (placing.settled)
        replace(&slot->placed, entry->placed,
                PLACED_MARK | placing.step << PHASE_BITS | placing.phase);
}

void births_stamp(void) {
    ledger_each(&ledgers.cuda, stamp, NULL);
    ledger_each(&ledgers.gpu_tensors, stamp, NULL);
    ledger_each(&ledgers.host_tensors, stamp, NULL);
    for (int i = 0; i < ACCOUNTS; i++)
        high_water_each_departed(accounts_device(i), stamp, NULL);
}

struct birth births_place(const struct ledger_entry *entry) {
    uint64_t born_ns = ticks_to_ns(entry->born);
    if (is_placed(entry))
        return unpack(entry, born_ns);
    struct placing placing = phase_log_place(born_ns);
    return (struct birth){born_ns, placing.step, (uint8_t)placing.phase};
}

struct birth births_stamped(const struct ledger_entry *entry) {
    return unpack(entry, ticks_to_ns_afresh(entry->born));
}
