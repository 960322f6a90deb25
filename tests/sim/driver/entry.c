// Starting the driver, finding its functions, and telling an attached tool about each call.
#include "tests/sim/driver/driver.h"

#include <fcntl.h>
#include <stdio.h>

enum state { STATE_FRESH, STATE_READY, STATE_FORKED };

struct options options;
pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER;

static _Atomic enum state state;
static _Atomic(const struct tool *) attached_tool;
static struct entry_point *entries;

static void forbid_in_child(void) {
    if (state == STATE_READY)
        state = STATE_FORKED;
    attached_tool = NULL;
}

// As in the real driver, the list ends at the first entry that names no GPU.
static int list_visible(int gpu_count) {
    const char *list = getenv("CUDA_VISIBLE_DEVICES") ?: "0,1,2,3,4,5,6,7";
    int count = 0;
    for (char *end; count < gpu_count; list = end + (*end == ',')) {
        long gpu = strtol(list, &end, 10);
        if (end == list || gpu < 0 || gpu >= gpu_count)
            break;
        options.gpus[count++] = (int)gpu;
    }
    return count;
}

__attribute__((constructor)) static void load_options(void) {
    uint64_t devices = sim_number("SIM_DEVICES", 1);
    options.devices = list_visible(devices < SIM_DEVICE_LIMIT ? (int)devices : SIM_DEVICE_LIMIT);
    options.version = (int)sim_number("SIM_DRIVER_VERSION", CUDA_VERSION);
    options.device_bytes = sim_number("SIM_DEVICE_BYTES", UINT64_C(80) << 30);
    options.kernel_ns = sim_number("SIM_KERNEL_NS", 4000);
    options.failing_allocation = sim_number("SIM_ALLOCATION_FAIL", 0);
    pthread_atfork(NULL, NULL, forbid_in_child);
}

void driver_log(const char *event) {
    const char *path = getenv("SIM_LOG");
    if (!path)
        return;
    char line[64];
    int size = snprintf(line, sizeof line, "%s\n", event);
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0)
        return;
    syscall(SYS_write, fd, line, size);
    syscall(SYS_close, fd);
}

void entry_register(struct entry_point *entry) {
    entry->next = entries;
    entries = entry;
}

CUresult call_enter(struct call *call, enum need need) {
    if (need == NEED_NOTHING)
        return CUDA_SUCCESS;
    if (state != STATE_READY)
        return CUDA_ERROR_NOT_INITIALIZED;
    call->context = context_current();
    call->tool = attached_tool;
    if (call->tool) {
        call->kernel_name = module_launched_name(call);
        call->tool->enter(call);
    }
    if (need == NEED_INIT)
        return CUDA_SUCCESS;
    if (!call->context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return call->context->active ? context_fault(call->context) : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult call_leave(struct call *call) {
    if (call->tool)
        call->tool->leave(call);
    return call->result;
}

void tool_context_ending(void) {
    const struct tool *tool = attached_tool;
    if (tool)
        tool->context_ending();
}

static void inject(void) {
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*start)(void) = library ? dlsym(library, "InitializeInjection") : NULL;
    if (start)
        start();
}

static CUresult initialize(unsigned flags) {
    if (flags != 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (state == STATE_FORKED)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (options.devices == 0)
        return CUDA_ERROR_NO_DEVICE;
    if (getenv("SIM_NVML_START_MS"))
        driver_log("init");
    if (atomic_exchange(&state, STATE_READY) == STATE_FRESH)
        inject();
    return CUDA_SUCCESS;
}

static bool entry_better(const struct entry_point *entry, const struct entry_point *best) {
    return !best || entry->version > best->version ||
           (entry->version == best->version && entry->per_thread);
}

static CUresult find_function(const char *base, void **function, int version, cuuint64_t flags,
                              CUdriverProcAddressQueryResult *status) {
    if (!base || !function || version > options.version)
        return CUDA_ERROR_INVALID_VALUE;
    bool known = false, per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    const struct entry_point *best = NULL;
    for (const struct entry_point *entry = entries; entry; entry = entry->next) {
        if (strcmp(entry->base, base) != 0)
            continue;
        known = true;
        if (entry->version <= version && (per_thread || !entry->per_thread) &&
            entry_better(entry, best))
            best = entry;
    }
    *function = best ? best->function : NULL;
    if (status)
        *status = best    ? CU_GET_PROC_ADDRESS_SUCCESS
                  : known ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                          : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

// The first version has no status to report absence in.
static CUresult find_function_or_fail(const char *base, void **function, int version,
                                      cuuint64_t flags) {
    TRY(find_function(base, function, version, flags, NULL));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

static atomic_uint detach_count;

uint32_t tool_attachment(void) {
    return detach_count + 1;
}

static void attach(const struct tool *tool) {
    if (!tool)
        detach_count++;
    attached_tool = tool;
}

static uint64_t total_bytes(void) {
    return options.device_bytes;
}

static uint64_t used_bytes(int gpu) {
    uint64_t bytes = (uint64_t)gpu * sim_number("SIM_OTHERS_BYTES", 0);
    for (int device = 0; device < options.devices; device++)
        if (options.gpus[device] == gpu)
            bytes += memory_used_bytes(device);
    return bytes;
}

static CUresult export_table(const void **table, const CUuuid *id) {
    static const struct tool_table tools = {attach, streams_halt, total_bytes, used_bytes,
                                            driver_log};
    if (!id || memcmp(id->bytes, SIM_UUID, sizeof id->bytes) != 0)
        return CUDA_ERROR_INVALID_VALUE;
    return STORE(table, &tools);
}

static const char *error_name(CUresult error) {
#define NAME(constant) \
    case constant:     \
        return #constant;
    switch (error) {
        NAME(CUDA_SUCCESS)
        NAME(CUDA_ERROR_INVALID_VALUE)
        NAME(CUDA_ERROR_OUT_OF_MEMORY)
        NAME(CUDA_ERROR_NOT_INITIALIZED)
        NAME(CUDA_ERROR_NO_DEVICE)
        NAME(CUDA_ERROR_INVALID_DEVICE)
        NAME(CUDA_ERROR_INVALID_CONTEXT)
        NAME(CUDA_ERROR_INVALID_HANDLE)
        NAME(CUDA_ERROR_NOT_FOUND)
        NAME(CUDA_ERROR_NOT_READY)
        NAME(CUDA_ERROR_CONTEXT_IS_DESTROYED)
        NAME(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
        NAME(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
    default:
        return "CUDA_ERROR_UNKNOWN";
    }
}

// clang-format off
ENTRY(NOTHING, cuInit, , 2000, (unsigned flags), initialize(flags))
ENTRY(NOTHING, cuDriverGetVersion, , 2020, (int *version), STORE(version, options.version))
ENTRY(NOTHING, cuGetErrorName, , 6000, (CUresult error, const char **text),
      STORE(text, error_name(error)))
ENTRY(NOTHING, cuGetErrorString, , 6000, (CUresult error, const char **text),
      STORE(text, error_name(error)))
ENTRY(NOTHING, cuGetExportTable, , 3000, (const void **table, const CUuuid *id),
      export_table(table, id))
ENTRY(NOTHING, cuGetProcAddress, , 11030,
      (const char *base, void **function, int version, cuuint64_t flags),
      find_function_or_fail(base, function, version, flags))
ENTRY(NOTHING, cuGetProcAddress, _v2, 12000,
      (const char *base, void **function, int version, cuuint64_t flags,
       CUdriverProcAddressQueryResult *status),
      find_function(base, function, version, flags, status))
ENTRY(CONTEXT, cuProfilerStart, , 4000, (void), capture_check_unsafe_call())
ENTRY(CONTEXT, cuProfilerStop, , 4000, (void), CUDA_SUCCESS)
// clang-format on
