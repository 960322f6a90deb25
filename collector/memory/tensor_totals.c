#include "collector/memory/tensor_totals.h"

#include "collector/base/clock.h"
#include "collector/base/slots.h"
#include "collector/memory/high_water.h"

#define LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)

_Static_assert(DEVICES_LIMIT <= 64, "each GPU has a bit");
_Static_assert(DEVICE_ALL + 1 == DEVICE_HOST && DEVICE_HOST == UINT16_MAX, "see account_of");

struct peaks {
    _Atomic uint64_t recent_bytes, bytes, time_ns;
};

// DEVICE_ALL has only peaks: its totals are summed, which needs no locked instruction.
static HOT_DATA struct account {
    _Alignas(64) _Atomic uint64_t allocated_bytes;
    _Atomic uint64_t reserved_bytes;
    struct peaks allocated, reserved;
} accounts[ACCOUNTS];

static HOT_FLAG _Atomic uint64_t gpus_seen;
static HOT_DATA atomic_bool host_is_lost;

// DEVICE_ALL and DEVICE_HOST wrap round to the front, beside the first GPUs.
static struct account *account_of(uint16_t device) {
    return &accounts[(uint16_t)(device - DEVICE_ALL)];
}

bool tensors_known(uint16_t device) {
    if (device == DEVICE_HOST)
        return account_of(device)->allocated.bytes && !host_is_lost;
    return device == DEVICE_ALL ? gpus_seen != 0 : gpus_seen >> device & 1;
}

static inline struct tensor_totals sum_of(uint64_t gpus) {
    struct tensor_totals sum = {0};
    for (; gpus; gpus &= gpus - 1) {
        sum.allocated_bytes += LOAD(account_of((uint16_t)__builtin_ctzll(gpus))->allocated_bytes);
        sum.reserved_bytes += LOAD(account_of((uint16_t)__builtin_ctzll(gpus))->reserved_bytes);
    }
    return sum;
}

struct tensor_totals tensors_totals(uint16_t device) {
    if (device != DEVICE_HOST)
        return sum_of(device == DEVICE_ALL ? gpus_seen : UINT64_C(1) << device);
    uint64_t bytes = host_is_lost ? 0 : account_of(device)->allocated_bytes;
    return (struct tensor_totals){bytes, bytes};
}

struct record_tensor_peak tensors_peak(uint16_t device) {
    struct account *account = account_of(device);
    // The times are read first because they are written last: if they are new, so is the rest.
    struct record_tensor_peak peak = {.time_ns = account->allocated.time_ns,
                                      .reserved_ns = account->reserved.time_ns,
                                      .device = device};
    peak.allocated_bytes = account->allocated.bytes;
    peak.reserved_bytes = account->reserved.bytes;
    return peak;
}

static uint64_t take(struct peaks *peaks, uint64_t level_bytes) {
    uint64_t bytes = atomic_exchange(&peaks->recent_bytes, 0);
    // A level that is about to be found a peak must still get past is_low.
    accounts_raise(&peaks->recent_bytes, level_bytes < peaks->bytes ? level_bytes : peaks->bytes);
    return bytes > level_bytes ? bytes : level_bytes;
}

struct tensor_totals tensors_take_peak(uint16_t device) {
    struct tensor_totals now = tensors_totals(device);
    if (!tensors_known(device))
        return now;
    return (struct tensor_totals){take(&account_of(device)->allocated, now.allocated_bytes),
                                  take(&account_of(device)->reserved, now.reserved_bytes)};
}

static bool lift(struct peaks *peaks, uint64_t bytes) {
    bool is_new = accounts_raise(&peaks->bytes, bytes);
    if (is_new)
        peaks->time_ns = clock_now_ns();
    accounts_raise(&peaks->recent_bytes, bytes);
    return is_new;
}

static void lift_peaks(uint16_t device, struct tensor_totals totals) {
    lift(&account_of(device)->reserved, totals.reserved_bytes);
    if (lift(&account_of(device)->allocated, totals.allocated_bytes) && device != DEVICE_ALL)
        high_water_raise(device, totals.allocated_bytes, totals.reserved_bytes);
}

// The recent peaks are never above the highest, so most changes end here.
static inline bool is_low(const struct account *account, struct tensor_totals totals) {
    return totals.allocated_bytes <= LOAD(account->allocated.recent_bytes) &&
           totals.reserved_bytes <= LOAD(account->reserved.recent_bytes);
}

__attribute__((noinline)) static struct tensor_totals follow_in_full(uint16_t device,
                                                                     struct tensor_totals totals) {
    if (!(gpus_seen >> device & 1))
        gpus_seen |= UINT64_C(1) << device;
    if (!is_low(account_of(device), totals))
        lift_peaks(device, totals);
    struct tensor_totals all = sum_of(gpus_seen);
    if (!is_low(account_of(DEVICE_ALL), all))
        lift_peaks(DEVICE_ALL, all);
    return all;
}

HOT struct tensor_totals tensors_set_totals(uint16_t device, struct tensor_totals totals) {
    struct account *account = account_of(device);
    atomic_store_explicit(&account->allocated_bytes, totals.allocated_bytes, memory_order_relaxed);
    atomic_store_explicit(&account->reserved_bytes, totals.reserved_bytes, memory_order_relaxed);
    bool is_plain = LOAD(gpus_seen) == UINT64_C(1) << device && is_low(account, totals) &&
                    is_low(account_of(DEVICE_ALL), totals);
    return LIKELY(is_plain) ? totals : follow_in_full(device, totals);
}

HOT uint64_t tensors_change_host(int64_t change_bytes) {
    struct account *account = account_of(DEVICE_HOST);
    uint64_t bytes = atomic_fetch_add(&account->allocated_bytes, (uint64_t)change_bytes) +
                     (uint64_t)change_bytes;
    if (!is_low(account, (struct tensor_totals){bytes, bytes}))
        lift_peaks(DEVICE_HOST, (struct tensor_totals){bytes, bytes});
    return bytes;
}

void tensors_lose_host(void) {
    host_is_lost = true;
}

HOT bool tensors_host_is_lost(void) {
    return LOAD(host_is_lost);
}
