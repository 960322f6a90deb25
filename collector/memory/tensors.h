// What PyTorch's allocators have handed out, on the GPUs and the CPU. Any thread.
#ifndef GPUSHIM_COLLECTOR_TENSORS_H
#define GPUSHIM_COLLECTOR_TENSORS_H

#include <stdint.h>

struct tensor_totals {
    uint64_t allocated_bytes, reserved_bytes;
};

// Of one device, of DEVICE_ALL or of DEVICE_HOST.
struct tensor_totals tensors_totals(uint16_t device);

#endif
