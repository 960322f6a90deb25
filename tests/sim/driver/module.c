// Modules and libraries, loaded from PTX text, and kernel launches. Only the `.entry` names are
// read; in them `\3c` stands for that byte, so that a test can make names that PTX cannot.
// What a kernel does is guessed from its instructions; see README.md.
#include "tests/sim/driver/driver.h"

#include <ctype.h>
#include <search.h>

enum handle_kind { HANDLE_FUNCTION = 0x46554e43, HANDLE_KERNEL = 0x4b45524e };

enum behaviour { RUNS, SPINS, WAITS_FOR_FLAG, SETS_FLAG, MEETS };

struct handle {
    enum handle_kind kind;
    const struct routine *routine;
};

// Unloading frees it, so a later one may get the same handles, as happens in the real driver.
struct routine {
    struct handle function, kernel;
    const char *name;
    uint64_t slot_ns;
    enum behaviour behaviour;
    bool strays;
    struct routine *next;
};

struct image {
    struct routine *routines;
};

static int compare_names(const void *a, const void *b) {
    return strcmp(a, b);
}

// Takes `name`. CUPTI's records point to names after their module has gone.
static const char *intern(char *name) {
    static void *names;
    pthread_mutex_lock(&driver_lock);
    char *kept = *(char **)tsearch(name, &names, compare_names);
    pthread_mutex_unlock(&driver_lock);
    if (kept != name)
        free(name);
    return kept;
}

static const char *read_name(const char *text) {
    text += strspn(text, " \t\n");
    size_t length = strcspn(text, " \t\n({"), size = 0;
    char *name = sim_new(length + 1);
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\\' && isxdigit(text[i + 1]) && isxdigit(text[i + 2])) {
            name[size++] = (char)strtoul((char[]){text[i + 1], text[i + 2], 0}, NULL, 16);
            i += 2;
        } else {
            name[size++] = text[i];
        }
    }
    return intern(name);
}

// From a quarter to twice SIM_KERNEL_NS, and the same in every run.
static uint64_t usual_slot_ns(const char *name) {
    uint32_t hash = 0;
    for (; *name; name++)
        hash = hash * 31 + (unsigned char)*name;
    return 2 + options.kernel_ns * (8 + hash % 57) / 32;
}

static bool holds(const char *text, const char *end, const char *word) {
    return memmem(text, end ? (size_t)(end - text) : strlen(text), word, strlen(word));
}

static enum behaviour read_behaviour(const char *text, const char *end) {
    if (holds(text, end, "ld.acquire.sys"))
        return MEETS;
    if (holds(text, end, "%globaltimer"))
        return holds(text, end, "ld.volatile") ? WAITS_FOR_FLAG : SPINS;
    return holds(text, end, "st.volatile") ? SETS_FLAG : RUNS;
}

static struct routine *read_routine(const char *text, const char *end) {
    struct routine *routine = sim_new(sizeof *routine);
    routine->function = (struct handle){HANDLE_FUNCTION, routine};
    routine->kernel = (struct handle){HANDLE_KERNEL, routine};
    routine->name = read_name(text);
    routine->slot_ns = usual_slot_ns(routine->name);
    routine->behaviour = read_behaviour(text, end);
    routine->strays = holds(text, end, "[nowhere]");
    return routine;
}

static CUresult load(void *result, const char *ptx) {
    static const char keyword[] = ".entry";
    if (!result || !ptx)
        return CUDA_ERROR_INVALID_VALUE;
    if (!strstr(ptx, ".version"))
        return CUDA_ERROR_INVALID_IMAGE;
    struct image *image = sim_new(sizeof *image);
    for (const char *at = strstr(ptx, keyword), *next; at; at = next) {
        at += strlen(keyword);
        next = strstr(at, keyword);
        struct routine *routine = read_routine(at, next);
        routine->next = image->routines;
        image->routines = routine;
    }
    *(void **)result = image;
    return CUDA_SUCCESS;
}

static CUresult unload(void *handle) {
    struct image *image = handle;
    if (!image)
        return CUDA_ERROR_INVALID_HANDLE;
    for (struct routine *routine = image->routines, *next; routine; routine = next) {
        next = routine->next;
        free(routine);
    }
    free(image);
    return CUDA_SUCCESS;
}

static CUresult find(void *result, void *handle, const char *name, enum handle_kind kind) {
    const struct image *image = handle;
    if (!result || !image || !name)
        return CUDA_ERROR_INVALID_VALUE;
    for (struct routine *routine = image->routines; routine; routine = routine->next) {
        if (strcmp(routine->name, name) == 0) {
            *(void **)result = kind == HANDLE_KERNEL ? &routine->kernel : &routine->function;
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_NOT_FOUND;
}

static CUresult handle_name(const char **name, const void *pointer, enum handle_kind kind) {
    const struct handle *handle = pointer;
    if (!handle || handle->kind != kind)
        return CUDA_ERROR_INVALID_HANDLE;
    return STORE(name, handle->routine->name);
}

static CUresult kernel_function(CUfunction *function, CUkernel kernel) {
    const struct handle *handle = (const void *)kernel;
    if (!handle || handle->kind != HANDLE_KERNEL)
        return CUDA_ERROR_INVALID_HANDLE;
    return STORE(function, (CUfunction)&handle->routine->function);
}

static CUresult launch(const struct call *call, CUfunction function, CUstream stream,
                       void **parameters, struct work *work) {
    const struct handle *handle = (const void *)function;
    if (!handle || (handle->kind != HANDLE_FUNCTION && handle->kind != HANDLE_KERNEL))
        return CUDA_ERROR_INVALID_HANDLE;
    uint64_t threads = (uint64_t)work->block[0] * work->block[1] * work->block[2];
    if (!work->grid[0] || !work->grid[1] || !work->grid[2] || threads == 0 || threads > 1024)
        return CUDA_ERROR_INVALID_VALUE;
    work->name = handle->routine->name;
    work->slot_ns = handle->routine->slot_ns;
    enum behaviour behaviour = handle->routine->behaviour;
    work->exact = behaviour == SPINS;
    if (behaviour != RUNS && !parameters)
        return CUDA_ERROR_INVALID_VALUE;
    if (work->exact)
        work->slot_ns = *(const uint64_t *)parameters[0];
    if (behaviour == WAITS_FOR_FLAG && !(work->waiter = waiter_new(parameters)))
        return CUDA_ERROR_NOT_SUPPORTED;
    if (behaviour == MEETS)
        work->meeting = *(const struct meeting **)parameters[0];
    TRY(stream_submit(call, stream, work));
    if (handle->routine->strays)
        stream->context->fault_ns = stream->tail_ns;
    return behaviour == SETS_FLAG ? waiter_release(*(CUdeviceptr *)parameters[0]) : CUDA_SUCCESS;
}

#define SHAPE(gx, gy, gz, bx, by, bz, shared) \
    (&(struct work){.grid = {gx, gy, gz}, .block = {bx, by, bz}, .shared_bytes = (shared)})

const char *module_launched_name(const struct call *call) {
    if (strncmp(call->name, "cuLaunch", strlen("cuLaunch")) != 0 || !strstr(call->name, "Kernel"))
        return NULL;
    const void *function = strstr(call->name, "KernelEx")
                               ? ((const cuLaunchKernelEx_params *)call->laid_out_parameters)->f
                               : ((const cuLaunchKernel_params *)call->laid_out_parameters)->f;
    const char *name = NULL;
    if (handle_name(&name, function, HANDLE_FUNCTION) != CUDA_SUCCESS)
        handle_name(&name, function, HANDLE_KERNEL);
    return name;
}

// clang-format off
ENTRY(CONTEXT, cuModuleLoadData, , 2000, (CUmodule *module, const void *ptx), load(module, ptx))
ENTRY(CONTEXT, cuModuleLoadDataEx, , 2010,
      (CUmodule *module, const void *ptx, unsigned count, CUjit_option *names, void **values),
      load(module, ptx))
ENTRY(CONTEXT, cuModuleUnload, , 2000, (CUmodule module), unload(module))
ENTRY(CONTEXT, cuModuleGetFunction, , 2000,
      (CUfunction *function, CUmodule module, const char *name),
      find(function, module, name, HANDLE_FUNCTION))
ENTRY(INIT, cuFuncGetName, , 12030, (const char **name, CUfunction function),
      handle_name(name, function, HANDLE_FUNCTION))

ENTRY(INIT, cuLibraryLoadData, , 12000,
      (CUlibrary *library, const void *ptx, CUjit_option *jit_names, void **jit_values,
       unsigned jit_count, CUlibraryOption *names, void **values, unsigned count),
      load(library, ptx))
ENTRY(INIT, cuLibraryUnload, , 12000, (CUlibrary library), unload(library))
ENTRY(INIT, cuLibraryGetKernel, , 12000, (CUkernel *kernel, CUlibrary library, const char *name),
      find(kernel, library, name, HANDLE_KERNEL))
ENTRY(CONTEXT, cuKernelGetFunction, , 12000, (CUfunction *function, CUkernel kernel),
      kernel_function(function, kernel))
ENTRY(INIT, cuKernelGetName, , 12030, (const char **name, CUkernel kernel),
      handle_name(name, kernel, HANDLE_KERNEL))

STREAM_ENTRY(cuLaunchKernel, , _ptsz, 4000,
             (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
              unsigned bz, unsigned shared, CUstream stream, void **parameters, void **extra),
             (function, gx, gy, gz, bx, by, bz, shared, stream, parameters, extra),
             launch(&call, function, ON(stream), parameters, SHAPE(gx, gy, gz, bx, by, bz, shared)))
STREAM_ENTRY(cuLaunchCooperativeKernel, , _ptsz, 9000,
             (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
              unsigned bz, unsigned shared, CUstream stream, void **parameters),
             (function, gx, gy, gz, bx, by, bz, shared, stream, parameters),
             launch(&call, function, ON(stream), parameters, SHAPE(gx, gy, gz, bx, by, bz, shared)))
STREAM_ENTRY(cuLaunchKernelEx, , _ptsz, 11060,
             (const CUlaunchConfig *c, CUfunction function, void **parameters, void **extra),
             (c, function, parameters, extra),
             !c ? CUDA_ERROR_INVALID_VALUE
                : launch(&call, function, ON(c->hStream), parameters,
                         SHAPE(c->gridDimX, c->gridDimY, c->gridDimZ, c->blockDimX, c->blockDimY,
                               c->blockDimZ, c->sharedMemBytes)))
// clang-format on
