#include "collector/memory/accounts.h"

#include "collector/base/clock.h"

static struct account {
    _Atomic uint64_t live_bytes, kind_bytes[MEMORY_KIND_LIMIT];
    _Atomic uint64_t recent_peak_bytes;
    // The total is exact. Its parts can be off by what other threads did at the same instant.
    _Atomic uint64_t peak_bytes, peak_ns, peak_kind_bytes[MEMORY_KIND_LIMIT];
} accounts[ACCOUNTS];

uint16_t accounts_device(int index) {
    return (uint16_t)(index < DEVICES_LIMIT ? index : DEVICE_ALL + index - DEVICES_LIMIT);
}

static struct account *account_of(uint16_t device) {
    return &accounts[accounts_index(device)];
}

static bool change(struct account *account, enum memory_kind memory, int64_t change_bytes) {
    account->kind_bytes[memory] += (uint64_t)change_bytes;
    uint64_t live_bytes =
        atomic_fetch_add(&account->live_bytes, (uint64_t)change_bytes) + (uint64_t)change_bytes;
    accounts_raise(&account->recent_peak_bytes, live_bytes);
    if (!accounts_raise(&account->peak_bytes, live_bytes))
        return false;
    for (int kind = 0; kind < MEMORY_KIND_LIMIT; kind++)
        account->peak_kind_bytes[kind] = account->kind_bytes[kind];
    account->peak_ns = clock_now_ns();
    return true;
}

bool accounts_change(uint16_t device, enum memory_kind memory, int64_t change_bytes) {
    if (device != DEVICE_HOST)
        change(account_of(DEVICE_ALL), memory, change_bytes);
    return change(account_of(device), memory, change_bytes);
}

uint64_t accounts_live_bytes(uint16_t device) {
    return account_of(device)->live_bytes;
}

struct record_peak accounts_peak(uint16_t device) {
    struct account *account = account_of(device);
    // The time is read first because it is written last: if it is new, so is the rest.
    struct record_peak peak = {.time_ns = account->peak_ns, .device = device};
    peak.bytes = account->peak_bytes;
    peak.plain_bytes = account->peak_kind_bytes[MEMORY_PLAIN];
    peak.pool_bytes = account->peak_kind_bytes[MEMORY_POOL];
    peak.virtual_bytes = account->peak_kind_bytes[MEMORY_VIRTUAL];
    peak.managed_bytes = account->peak_kind_bytes[MEMORY_MANAGED];
    peak.array_bytes = account->peak_kind_bytes[MEMORY_ARRAY];
    return peak;
}

uint64_t accounts_take_peak(uint16_t device) {
    struct account *account = account_of(device);
    uint64_t peak_bytes = atomic_exchange(&account->recent_peak_bytes, 0);
    accounts_raise(&account->recent_peak_bytes, account->live_bytes);
    return peak_bytes;
}
