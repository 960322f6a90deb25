// Each used device's clocks, power and temperature, and the reasons for which it is held back.
#ifndef GPUSHIM_COLLECTOR_CUDA_SENSORS_H
#define GPUSHIM_COLLECTOR_CUDA_SENSORS_H

// The NVML thread, with the library's handle and then a device's. It reads once a second at most.
void sensors_prepare(void *library);
void sensors_read(int ordinal, void *device);

// The flush thread. Adds the readings that are new to the trace.
void sensors_sample(void);

#endif
