#include "collector/memory/packed.h"

_Static_assert(PACKED_WORDS * 64 <= PACKED_NUMBER_MASK, "a way holds any slot's number");

HOT_DATA _Alignas(64) struct packed packed;
_Alignas(4096) uint16_t packed_index[1 << PACKED_SET_BITS][PACKED_WAYS];

bool packed_claim(uint16_t device) {
    static atomic_bool claimed;
    if (claimed || atomic_exchange(&claimed, true))
        return false;
    packed.slots = slots_map(sizeof *packed.slots * PACKED_WORDS * 64);
    if (!packed.slots)
        return false;
    ledgers.gpu_tensors.packed_slots = packed.slots;
    packed.owner = device + 1U;
    return true;
}
