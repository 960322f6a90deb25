// A program that links no CUDA library, and looks for them in the ways that programs do. What it
// prints must not depend on whether the shim is loaded.
//
//   lookups driver              the driver's names and others, before and after loading it
//   lookups scope PLUGIN        a library's own view of the runtime that only it loaded
//   lookups plugins PLUGIN...   loads them all privately, then runs each in turn, twice
//   lookups weak                calls whichever weak references were bound, and says how they ended
#include "tests/scenarios/jobs/check.h"

#include <cuda.h>
#include <cuda_profiler_api.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <string.h>

#pragma weak cuInit
#pragma weak cuLaunchKernel
#pragma weak cuMemAlloc_v2
#pragma weak cuGetProcAddress_v2
#pragma weak cudaMalloc
#pragma weak cudaFree
#pragma weak cudaLaunchKernel
#pragma weak cudaProfilerStart

static const char *const cuda_names[] = {
    "cuInit",     "cuLaunchKernel",   "cuLaunchKernel_ptsz", "cuMemAlloc_v2", "cuGetProcAddress_v2",
    "cudaMalloc", "cudaLaunchKernel", "cudaProfilerStart",   "cuDeviceGet",   "cuLaunchKernel2",
    NULL};

static void show_cuda_names(const char *where, void *handle) {
    for (const char *const *name = cuda_names; *name; name++) {
        void *found = dlsym(handle, *name);
        const char *error = dlerror();
        printf("%s %s: %s, %s\n", where, *name, found ? "found" : "absent",
               !error                 ? "no error"
               : strstr(error, *name) ? "an error that names it"
                                      : error);
    }
}

static void show_other_name(const char *where, void *handle, const char *name) {
    Dl_info info;
    void *found = dlsym(handle, name);
    const char *error = dlerror();
    printf("%s %s: in %s, error %s\n", where, name,
           found && dladdr(found, &info) ? info.dli_fname : "nothing", error ? error : "none");
}

static void show_everything(const char *stage, void *library) {
    void *handles[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(NULL, RTLD_NOW), library};
    const char *names[] = {"default", "next", "program", "library"};
    printf("== %s\n", stage);
    for (int i = 0; i < 4; i++) {
        show_cuda_names(names[i], handles[i]);
        show_other_name(names[i], handles[i], "getppid");
        show_other_name(names[i], handles[i], "no_such_name");
    }
}

static void show_entry_point(void *driver, const char *name, int version) {
    __typeof__(cuGetProcAddress_v2) *get = dlsym(driver, "cuGetProcAddress_v2");
    CUdriverProcAddressQueryResult status = CU_GET_PROC_ADDRESS_SUCCESS;
    void *found = NULL;
    CUresult result = get(name, &found, version, 0, &status);
    printf("%s at %d: result %d, status %d, %s\n", name, version, result, status,
           found ? "found" : "absent");
}

// An error waits for the job's next dlerror, whatever the hooks look up for themselves meanwhile.
static void show_pending_error(void *driver) {
    __typeof__(cuInit) *start = dlsym(driver, "cuInit");
    __typeof__(cuMemFree_v2) *release = dlsym(driver, "cuMemFree_v2");
    __typeof__(cuDevicePrimaryCtxRetain) *retain = dlsym(driver, "cuDevicePrimaryCtxRetain");
    CHECK(start(0));
    CHECK(retain(&(CUcontext){NULL}, 0)); // a real driver's start-up uses the loader too
    EXPECT(!dlsym(driver, "no_such_name"));
    release(0);
    printf("pending error: %s\n", dlerror() ? "kept" : "lost");
}

static void look_for_driver(void) {
    show_everything("no driver", dlopen("libm.so.6", RTLD_NOW));
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    EXPECT(driver);
    show_everything("private driver", driver);
    show_everything("public driver", dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL));
    show_pending_error(driver);
    show_entry_point(driver, "cuLaunchKernelEx", CUDA_VERSION);
    show_entry_point(driver, "cuLaunchKernelEx", 11000);
    show_entry_point(driver, "cuNoSuchFunction", CUDA_VERSION);
    printf("parent %s\n", getppid() > 0 ? "known" : "unknown");
}

static void *load_plugin(const char *path) {
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    EXPECT(plugin);
    return plugin;
}

static void look_from_plugin(const char *path) {
    void *plugin = load_plugin(path);
    int (*finds)(const char *) = dlsym(plugin, "plugin_finds");
    show_everything("private runtime", plugin);
    printf("plugin sees itself: %d\n", finds("plugin_run"));
    for (const char *const *name = cuda_names; *name; name++)
        printf("plugin sees %s: %d\n", *name, finds(*name));
}

static void run_plugins(char **paths) {
    for (char **path = paths; *path; path++)
        load_plugin(*path);
    for (int round = 0; round < 2; round++)
        for (char **path = paths; *path; path++)
            ((void (*)(void))dlsym(load_plugin(*path), "plugin_run"))();
}

static void run_and_unload_plugins(char **paths) {
    for (char **path = paths; *path; path++) {
        void *plugin = load_plugin(*path);
        ((void (*)(void))dlsym(plugin, "plugin_run"))();
        CHECK(dlclose(plugin));
        EXPECT(!dlopen(*path, RTLD_NOW | RTLD_NOLOAD));
    }
}

#define TRY_WEAK(function, ...)                                    \
    printf(#function " %s\n", !(function)               ? "absent" \
                              : (function)(__VA_ARGS__) ? "failed" \
                                                        : "succeeded")

static void call_weak(void) {
    void *pointer;
    dim3 one = {1, 1, 1};
    TRY_WEAK(cuInit, 0);
    TRY_WEAK(cuLaunchKernel, NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
    TRY_WEAK(cuMemAlloc_v2, &(CUdeviceptr){0}, 1);
    TRY_WEAK(cuGetProcAddress_v2, "cuInit", &pointer, CUDA_VERSION, 0, NULL);
    TRY_WEAK(cudaMalloc, &pointer, 1);
    TRY_WEAK(cudaFree, NULL);
    TRY_WEAK(cudaLaunchKernel, NULL, one, one, NULL, 0, NULL);
    TRY_WEAK(cudaProfilerStart, );
}

int main(int argc, char **argv) {
    EXPECT(argc > 1);
    if (strcmp(argv[1], "driver") == 0)
        look_for_driver();
    else if (strcmp(argv[1], "scope") == 0)
        look_from_plugin(argv[2]);
    else if (strcmp(argv[1], "plugins") == 0)
        run_plugins(argv + 2);
    else if (strcmp(argv[1], "unloading") == 0)
        run_and_unload_plugins(argv + 2);
    else
        call_weak();
    return 0;
}
