// The buffers that CUPTI fills. It asks for one on each launching thread of the job, so they come
// from a ready pool without a lock. Any thread.
#ifndef GPUSHIM_COLLECTOR_CUPTI_BUFFERS_H
#define GPUSHIM_COLLECTOR_CUPTI_BUFFERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Before CUPTI's first request. It may be called again.
bool cupti_buffers_init(void);

void cupti_buffers_lend(uint8_t **buffer, size_t *size_bytes, size_t *record_limit);
void cupti_buffers_take_back(uint8_t *buffer);

// Buffers are numbered as they are lent: all work so far has been reported once every buffer up
// to the present number is back.
uint64_t cupti_buffers_lent(void);
bool cupti_buffers_are_back(uint64_t up_to);
bool cupti_buffers_are_all_back(void);
// The lowest number that is still out, or 0.
uint64_t cupti_buffers_oldest(void);

// After cuptiFinalize, when none can come back. Returns how many were still out.
size_t cupti_buffers_write_off(void);

#endif
