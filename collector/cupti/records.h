// Turns CUPTI's callbacks and activity records into ours. CUPTI calls these on the job's threads,
// on its own and on the control thread.
#ifndef GPUSHIM_COLLECTOR_CUPTI_RECORDS_H
#define GPUSHIM_COLLECTOR_CUPTI_RECORDS_H

#include "collector/cupti/library.h"

// Before each attachment: CUPTI's correlation ids start again, and ours must not.
void cupti_records_begin_attachment(void);

void cupti_records_on_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                           const void *data);
void cupti_records_on_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size_bytes,
                             size_t used_bytes);

uint64_t cupti_records_kernel_count(void);

// A callback's correlation id, as records have it.
uint64_t cupti_records_widen(uint32_t id);

#endif
