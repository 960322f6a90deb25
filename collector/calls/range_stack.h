// The NVTX ranges that one thread has pushed and not yet popped. ranges.c works on it.
#ifndef GPUSHIM_COLLECTOR_CALLS_RANGE_STACK_H
#define GPUSHIM_COLLECTOR_CALLS_RANGE_STACK_H

#include <stdbool.h>
#include <stdint.h>

enum { RANGE_DEPTH_LIMIT = 512, RANGE_TEXT_LIMIT_BYTES = 1024, RANGE_STACK_TEXT_BYTES = 32768 };

struct open_range {
    uint64_t start_ns;
    uint64_t told_launches; // one more than its thread's launches when it was last told of, or 0
    uint32_t domain, name, thread, identity;
    uint16_t text_size, depth, traits;
    bool ends_step, holds_window, by_api;
};

struct range_stack {
    uint32_t count, text_used_bytes;
    uint32_t untracked; // pushes beyond the limit, whose pops must be passed over
    struct open_range ranges[RANGE_DEPTH_LIMIT];
    char text[RANGE_STACK_TEXT_BYTES]; // the ranges' texts, end to end
};

#endif
