#include "collector/cuda/devices.h"

#include <stdio.h>
#include <string.h>

#include "collector/cuda/driver.h"
#include "collector/state.h"

static struct device {
    atomic_bool used, described;
    struct record_device record;
    char name[256], uuid[48];
} devices[DEVICES_LIMIT];

void devices_mark(int ordinal) {
    if (ordinal < 0 || ordinal >= DEVICES_LIMIT || atomic_load(&devices[ordinal].used))
        return;
    atomic_store(&devices[ordinal].used, true);
    bell_ring(&state.control_bell);
}

static uint32_t attribute(CUdevice device, CUdevice_attribute which) {
    int value;
    return driver.cuDeviceGetAttribute(&value, which, device) == CUDA_SUCCESS ? (uint32_t)value : 0;
}

// As nvidia-smi and NVML spell it.
static void spell_uuid(CUdevice device, char *out) {
    CUuuid uuid;
    if (driver.cuDeviceGetUuid(&uuid, device) != CUDA_SUCCESS)
        return;
    out = stpcpy(out, "GPU");
    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        out += snprintf(out, 4, "%s%02x", starts_group ? "-" : "", (unsigned char)uuid.bytes[i]);
    }
}

static void describe(struct device *device, CUdevice ordinal) {
    size_t total_bytes = 0;
    driver.cuDeviceGetName(device->name, sizeof device->name - 1, ordinal);
    driver.cuDeviceTotalMem(&total_bytes, ordinal);
    spell_uuid(ordinal, device->uuid);
#define ATTRIBUTE(name) attribute(ordinal, CU_DEVICE_ATTRIBUTE_##name)
    device->record = (struct record_device){
        .ordinal = (uint32_t)ordinal,
        .name = {device->name, (uint32_t)strlen(device->name)},
        .uuid = {device->uuid, (uint32_t)strlen(device->uuid)},
        .total_bytes = total_bytes,
        .major = ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR),
        .minor = ATTRIBUTE(COMPUTE_CAPABILITY_MINOR),
        .multiprocessors = ATTRIBUTE(MULTIPROCESSOR_COUNT),
        .threads_per_multiprocessor = ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR),
        .blocks_per_multiprocessor = ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR),
        .registers_per_multiprocessor = ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR),
        .shared_bytes_per_multiprocessor = ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
    };
    atomic_store(&device->described, true);
}

void devices_describe_new(void) {
    for (int i = 0; i < DEVICES_LIMIT; i++)
        if (atomic_load(&devices[i].used) && !atomic_load(&devices[i].described))
            describe(&devices[i], i);
}

const struct record_device *devices_description(int ordinal) {
    return atomic_load(&devices[ordinal].described) ? &devices[ordinal].record : NULL;
}
