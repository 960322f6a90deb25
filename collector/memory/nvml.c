#include "collector/memory/nvml.h"

#include "collector/clock.h"
#include "collector/devices.h"
#include "collector/loader.h"
#include "collector/log.h"
#include "collector/request.h"
#include "collector/state.h"
#include "collector/workers.h"

// NVML's header does not come with the other CUDA headers, and these few parts of it are fixed.
struct nvml_memory {
    unsigned version;
    unsigned long long total, reserved, free, used;
};
#define NVML_MEMORY_VERSION_2 ((unsigned)sizeof(struct nvml_memory) | 2U << 24)

static struct {
    int (*init)(void);
    int (*handle_by_uuid)(const char *uuid, void **device);
    int (*memory_info)(void *device, struct nvml_memory *memory);
} nvml;

static struct {
    bool looked_up;
    void *handle;
    _Atomic uint64_t used_bytes;
} devices[DEVICES_LIMIT];

static struct request stop;
static struct bell bell;
static bool started;

static bool load(void) {
    static const struct loader_function functions[] = {
        {"nvmlInit_v2", &nvml.init, false},
        {"nvmlDeviceGetHandleByUUID", &nvml.handle_by_uuid, false},
        {"nvmlDeviceGetMemoryInfo_v2", &nvml.memory_info, false}};
    char error[256];
    loader_enter();
    void *library = loader_load("libnvidia-ml.so.1", error, sizeof error);
    bool ready = library &&
                 !loader_fill(library, functions, sizeof functions / sizeof *functions) &&
                 nvml.init() == 0;
    loader_leave();
    if (!ready)
        log_note("without NVML (%s), the device's own memory use is not known",
                 library ? "it is too old, or did not start" : error);
    return ready;
}

// NVML numbers devices its own way, whatever CUDA_VISIBLE_DEVICES says, so they are found by UUID.
static void read_device(int ordinal, const struct record_device *description) {
    if (!devices[ordinal].looked_up &&
        nvml.handle_by_uuid(description->uuid.data, &devices[ordinal].handle) != 0)
        devices[ordinal].handle = NULL;
    devices[ordinal].looked_up = true;
    struct nvml_memory memory = {.version = NVML_MEMORY_VERSION_2};
    bool known = devices[ordinal].handle && nvml.memory_info(devices[ordinal].handle, &memory) == 0;
    atomic_store(&devices[ordinal].used_bytes, known ? memory.used : 0);
}

static bool read_devices(void) {
    static bool loaded;
    for (int ordinal = 0; ordinal < DEVICES_LIMIT; ordinal++) {
        const struct record_device *description = devices_description(ordinal);
        if (!description)
            continue;
        if (!loaded && !load())
            return false;
        loaded = true;
        read_device(ordinal, description);
    }
    return true;
}

static void run(void *unused) {
    (void)unused;
    for (;;) {
        uint32_t heard = bell_listen(&bell);
        if (request_take(&stop) || !read_devices())
            break;
        bell_wait(&bell, heard, clock_add(clock_now_ns(), state.settings.sample_ns));
    }
    request_finish(&stop, UINT64_MAX);
}

void nvml_start(void) {
    static const struct worker reader = {WORKER_PREFIX "nvml", run, NULL, false};
    started = state_records(RECORDS_MEMORY) && workers_start(&reader);
}

void nvml_stop(uint64_t deadline_ns) {
    if (started)
        request_make(&stop, &bell, deadline_ns);
}

uint64_t nvml_used_bytes(int ordinal) {
    return atomic_load(&devices[ordinal].used_bytes);
}
