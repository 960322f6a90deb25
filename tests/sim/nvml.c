// The few NVML functions that sampling needs. NVIDIA's header is not among the toolkit's packages
// that the build uses, so their types are declared here. Any thread.
#include "tests/sim/tool.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum nvml_result {
    OK = 0,
    UNINITIALIZED = 1,
    INVALID = 2,
    NOT_SUPPORTED = 3,
    NOT_FOUND = 6,
    NO_DRIVER = 9,
    VERSION = 25
};

struct memory {
    unsigned long long total, free, used;
};

struct memory_v2 {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

static _Atomic(const struct tool_table *) driver;
static const char devices[SIM_DEVICE_LIMIT]; // a handle points to one of these

static void take_time_to_start(void) {
    uint64_t length_ms = sim_number("SIM_NVML_START_MS", 0);
    if (!driver || !length_ms)
        return;
    driver->log("nvml-starts");
    sim_wait_until(sim_now_ns() + length_ms * 1000000);
    driver->log("nvml-has-started");
}

SIM_EXPORT enum nvml_result nvmlInit_v2(void) {
    driver = sim_number("SIM_NVML_FAIL", 0) ? NULL : tool_table_find();
    take_time_to_start();
    return driver ? OK : NO_DRIVER;
}

SIM_EXPORT enum nvml_result nvmlShutdown(void) {
    return driver ? OK : UNINITIALIZED;
}

SIM_EXPORT enum nvml_result nvmlDeviceGetHandleByUUID(const char *uuid, const char **device) {
    size_t stem = strlen(SIM_UUID_TEXT);
    if (!driver)
        return UNINITIALIZED;
    if (!uuid || !device)
        return INVALID;
    take_time_to_start();
    if (strlen(uuid) != stem + 2 ||
        strncmp(uuid, sim_number("SIM_NVML_MIG", 0) ? "MIG" : "GPU", 3) != 0 ||
        strncmp(uuid + 3, &SIM_UUID_TEXT[3], stem - 3) != 0)
        return NOT_FOUND;
    unsigned long number = strtoul(uuid + stem, NULL, 16);
    if (number >= SIM_DEVICE_LIMIT)
        return NOT_FOUND;
    *device = &devices[number];
    return OK;
}

SIM_EXPORT enum nvml_result nvmlDeviceGetMemoryInfo(const char *device, struct memory *memory) {
    if (!driver)
        return UNINITIALIZED;
    if (!device || !memory)
        return INVALID;
    memory->total = driver->total_bytes();
    memory->used = driver->used_bytes((int)(device - devices));
    memory->free = memory->used < memory->total ? memory->total - memory->used : 0;
    return OK;
}

SIM_EXPORT enum nvml_result nvmlDeviceGetMemoryInfo_v2(const char *device,
                                                       struct memory_v2 *memory) {
    if (memory && memory->version != (sizeof *memory | 2u << 24))
        return VERSION;
    struct memory plain;
    enum nvml_result result = memory ? nvmlDeviceGetMemoryInfo(device, &plain) : INVALID;
    if (result == OK)
        *memory = (struct memory_v2){memory->version, plain.total, 0, plain.free, plain.used};
    return result;
}

// PyTorch refuses an NVML that lacks these. It calls the first two when it runs out of memory.
SIM_EXPORT enum nvml_result nvmlDeviceGetHandleByPciBusId_v2(const char *id, const char **device) {
    const char *bus = strchr(id, ':');
    unsigned long number = bus ? strtoul(bus + 1, NULL, 16) : SIM_DEVICE_LIMIT;
    if (number >= SIM_DEVICE_LIMIT)
        return NOT_FOUND;
    *device = &devices[number];
    return OK;
}

struct process {
    unsigned pid;
    unsigned long long used;
    unsigned gpu_instance, compute_instance;
};

// GPU N has N other processes.
SIM_EXPORT enum nvml_result
nvmlDeviceGetComputeRunningProcesses_v2(const char *device, unsigned *count, struct process *list) {
    uint64_t each_bytes = sim_number("SIM_OTHERS_BYTES", 0);
    unsigned gpu = (unsigned)(device - devices), others = each_bytes ? gpu : 0;
    if (!driver || *count <= others)
        return driver ? INVALID : UNINITIALIZED;
    for (unsigned i = 0; i < others; i++)
        list[i] = (struct process){.pid = (unsigned)getpid() + 1 + i, .used = each_bytes};
    list[others] = (struct process){.pid = (unsigned)getpid(),
                                    .used = driver->used_bytes((int)gpu) - others * each_bytes};
    *count = others + 1;
    return OK;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

// An H100 at work, or held back for the reasons in SIM_NVML_THROTTLES.
static uint64_t throttles(void) {
    const char *gate = getenv("SIM_NVML_THROTTLES_IF");
    return !gate || access(gate, F_OK) == 0 ? sim_number("SIM_NVML_THROTTLES", 0) : 0;
}

static enum nvml_result give(unsigned *value, unsigned usual, unsigned throttled) {
    *value = throttles() ? throttled : usual;
    return sim_number("SIM_NVML_NO_SENSORS", 0) ? NOT_SUPPORTED : OK;
}

enum { CLOCK_OF_MEMORY = 2 };

SIM_EXPORT enum nvml_result nvmlDeviceGetClockInfo(const char *device, int clock, unsigned *mhz) {
    return clock == CLOCK_OF_MEMORY ? give(mhz, 2619, 2619) : give(mhz, 1980, 990);
}

SIM_EXPORT enum nvml_result nvmlDeviceGetMaxClockInfo(const char *device, int clock,
                                                      unsigned *mhz) {
    return clock == CLOCK_OF_MEMORY ? give(mhz, 2619, 2619) : give(mhz, 1980, 1980);
}

SIM_EXPORT enum nvml_result nvmlDeviceGetTemperature(const char *device, int sensor, unsigned *c) {
    return give(c, 60, 88);
}

SIM_EXPORT enum nvml_result nvmlDeviceGetPowerUsage(const char *device, unsigned *mw) {
    return give(mw, 550000, 350000);
}

SIM_EXPORT enum nvml_result nvmlDeviceGetEnforcedPowerLimit(const char *device, unsigned *mw) {
    return give(mw, 700000, 700000);
}

SIM_EXPORT enum nvml_result nvmlDeviceGetCurrentClocksEventReasons(const char *device,
                                                                   unsigned long long *bits) {
    *bits = throttles();
    return give(&(unsigned){0}, 0, 0);
}

SIM_EXPORT enum nvml_result nvmlDeviceGetComputeRunningProcesses(const char *device,
                                                                 unsigned *count, void *processes) {
    *count = 0;
    return OK;
}

#define UNSUPPORTED(name)                    \
    SIM_EXPORT enum nvml_result name(void) { \
        return NOT_SUPPORTED;                \
    }

UNSUPPORTED(nvmlDeviceGetNvLinkRemoteDeviceType)
UNSUPPORTED(nvmlDeviceGetNvLinkRemotePciInfo_v2)
UNSUPPORTED(nvmlSystemGetCudaDriverVersion_v2)
