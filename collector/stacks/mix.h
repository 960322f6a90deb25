// A hash that takes one word at a time, cheaply enough for each frame of each stack. Any thread.
#ifndef GPUSHIM_COLLECTOR_MIX_H
#define GPUSHIM_COLLECTOR_MIX_H

#include <stdint.h>

#define MIX_FACTOR UINT64_C(0x9e3779b97f4a7c15)
// Any start but 0, which mixing in a 0 would leave as it is.
#define MIX_START UINT64_C(0x243f6a8885a308d3)

static inline uint64_t mix(uint64_t hash, uint64_t word) {
    __uint128_t product = (__uint128_t)(hash ^ word) * MIX_FACTOR;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

#endif
