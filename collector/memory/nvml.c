#include "collector/memory/nvml.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/base/clock.h"
#include "collector/base/loader.h"
#include "collector/base/request.h"
#include "collector/base/workers.h"
#include "collector/cuda/sensors.h"
#include "collector/cuda/starts.h"
#include "collector/log.h"
#include "collector/memory/accounts.h"
#include "collector/state.h"

// NVML's header does not come with the other CUDA headers, and these few parts of it are fixed.
struct nvml_memory {
    unsigned version;
    unsigned long long total, reserved, free, used;
};
#define NVML_MEMORY_VERSION_2 ((unsigned)sizeof(struct nvml_memory) | 2U << 24)
struct nvml_process {
    unsigned pid;
    unsigned long long used; // all ones if unknown
    unsigned gpu_instance, compute_instance;
};
enum { PROCESSES_LIMIT = 64, TRIES_LIMIT = 5 };

// The kernel's fixed number for the pid namespace that a machine starts with.
#define FIRST_PID_NAMESPACE 0xeffffffcU
#define UNSTEADY UINT64_MAX
#define START_WAIT_NS (1500 * MILLISECOND)

static struct {
    int (*init)(void);
    int (*handle_by_uuid)(const char *uuid, void **device);
    int (*memory_info)(void *device, struct nvml_memory *memory);
    int (*processes)(void *device, unsigned *count, struct nvml_process *processes);
} nvml;

static struct {
    bool looked_up;
    uint64_t tries;
    void *handle;
    _Atomic uint64_t used_bytes, process_bytes, live_bytes;
} devices[DEVICES_LIMIT];

static struct request loading, stop;
static struct bell bell;
static bool started, is_loaded;
static atomic_bool is_resting;

static void load(void *unused) {
    (void)unused;
    static const struct loader_function functions[] = {
        {"nvmlInit_v2", &nvml.init, false},
        {"nvmlDeviceGetHandleByUUID", &nvml.handle_by_uuid, false},
        {"nvmlDeviceGetMemoryInfo_v2", &nvml.memory_info, false},
        // The entries of _v3 are longer in the first drivers for CUDA 12.2, and otherwise the same.
        {"nvmlDeviceGetComputeRunningProcesses_v2", &nvml.processes, true}};
    char error[256];
    if (!starts_enter_alone()) {
        log_note("NVML was not started, since a call of cuInit or CUPTI went on and on");
        return;
    }
    loader_enter();
    void *library = loader_load("libnvidia-ml.so.1", error, sizeof error);
    bool ready = library &&
                 !loader_fill(library, functions, sizeof functions / sizeof *functions) &&
                 nvml.init() == 0;
    if (ready)
        sensors_prepare(library);
    loader_leave();
    starts_leave_alone();
    if (!ready)
        log_note("without NVML (%s), the device's own memory use is not known",
                 library ? "it is too old, or did not start" : error);
    is_loaded = ready;
}

// NVML gives the machine's pids, and in a container ours may be a stranger's there. We are then the
// device's only process, if that holds all that we have allocated; or else unknown.
static uint64_t read_process(void *device, uint64_t live_bytes) {
    struct nvml_process list[PROCESSES_LIMIT];
    unsigned count = PROCESSES_LIMIT;
    if (!nvml.processes || nvml.processes(device, &count, list) != 0)
        return 0;
    struct stat space;
    bool comparable = stat("/proc/self/ns/pid", &space) == 0 && space.st_ino == FIRST_PID_NAMESPACE;
    for (unsigned i = 0; i < count && i < PROCESSES_LIMIT; i++)
        if (comparable ? list[i].pid == (unsigned)getpid()
                       : count == 1 && live_bytes && list[i].used >= live_bytes)
            return list[i].used == ULLONG_MAX ? 0 : list[i].used;
    return 0;
}

// NVML numbers devices its own way, whatever CUDA_VISIBLE_DEVICES says, so they are found by UUID.
// CUDA's does not say whether it is a whole GPU's or a MIG instance's, where NVML's prefix does.
static void *look_up(const char *uuid) {
    void *handle;
    if (!*uuid)
        return NULL;
    if (nvml.handle_by_uuid(uuid, &handle) == 0)
        return handle;
    char of_instance[64];
    snprintf(of_instance, sizeof of_instance, "MIG%s", uuid + strlen("GPU"));
    return nvml.handle_by_uuid(of_instance, &handle) == 0 ? handle : NULL;
}

static void read_device(int ordinal, const struct record_device *description) {
    // NVML starts each device as it is first asked for.
    if (!devices[ordinal].looked_up && devices[ordinal].tries++ < TRIES_LIMIT &&
        starts_enter_alone()) {
        devices[ordinal].handle = look_up(description->uuid.data);
        devices[ordinal].looked_up = true;
        starts_leave_alone();
    }
    if (devices[ordinal].handle)
        sensors_read(ordinal, devices[ordinal].handle);
    if (!state_records(RECORDS_MEMORY))
        return;
    uint64_t live_bytes = accounts_live_bytes((uint16_t)ordinal);
    struct nvml_memory memory = {.version = NVML_MEMORY_VERSION_2};
    bool known = devices[ordinal].handle && nvml.memory_info(devices[ordinal].handle, &memory) == 0;
    uint64_t used_bytes = known ? memory.used : 0;
    // Listing the processes is the slow part.
    if (used_bytes == devices[ordinal].used_bytes && live_bytes == devices[ordinal].live_bytes)
        return;
    uint64_t process_bytes = known ? read_process(devices[ordinal].handle, live_bytes) : 0;
    // Both figures must be of one moment.
    bool steady = known && nvml.memory_info(devices[ordinal].handle, &memory) == 0 &&
                  memory.used == used_bytes && live_bytes == accounts_live_bytes((uint16_t)ordinal);
    devices[ordinal].live_bytes = UNSTEADY;
    devices[ordinal].used_bytes = used_bytes;
    devices[ordinal].process_bytes = process_bytes;
    devices[ordinal].live_bytes = steady ? live_bytes : UNSTEADY;
}

static void read_devices(void) {
    for (int ordinal = 0; ordinal < DEVICES_LIMIT; ordinal++) {
        const struct record_device *description = devices_description(ordinal);
        if (description)
            read_device(ordinal, description);
    }
}

static void run(void *unused) {
    if (!is_loaded)
        load(unused);
    request_finish(&loading, UINT64_MAX);
    while (is_loaded) {
        uint32_t heard = bell_listen(&bell);
        bool rests = state.blind;
        if (request_take(&stop))
            break;
        if (!rests)
            read_devices();
        for (int ordinal = 0; rests && ordinal < DEVICES_LIMIT; ordinal++)
            devices[ordinal].used_bytes = devices[ordinal].process_bytes = 0;
        is_resting = rests;
        if (rests == state.blind)
            bell_wait(&bell, heard,
                      rests ? NEVER : clock_add(clock_now_ns(), state.settings.sample_ns));
    }
    request_finish(&stop, UINT64_MAX);
}

void nvml_start(void) {
    static const struct worker reader = {WORKER_PREFIX "nvml", run, NULL, false};
    if (!state_records(RECORDS_MEMORY) && !state_records(RECORDS_NCCL))
        return;
    if (loader_is_held_by_caller()) {
        workers_run_here(&(struct worker){reader.name, load, NULL, false});
        started = is_loaded && workers_start(&reader);
        return;
    }
    started = workers_start(&reader);
    if (started)
        request_make(&loading, &bell, clock_now_ns() + START_WAIT_NS);
}

void nvml_wake(void) {
    if (is_resting)
        bell_ring(&bell);
}

void nvml_stop(uint64_t deadline_ns) {
    if (started)
        request_make(&stop, &bell, deadline_ns);
}

struct nvml_reading nvml_latest(uint16_t device) {
    if (device >= DEVICES_LIMIT)
        return (struct nvml_reading){0};
    return (struct nvml_reading){devices[device].used_bytes, devices[device].process_bytes};
}

struct nvml_reading nvml_reading_at(uint16_t device, uint64_t live_bytes) {
    bool fits = device < DEVICES_LIMIT && devices[device].live_bytes == live_bytes;
    struct nvml_reading reading = nvml_latest(device);
    return fits && devices[device].live_bytes == live_bytes ? reading : (struct nvml_reading){0};
}
