// A job with no runtime: it launches through the driver API, reached in each way that programs do.
// The kernel counts its own runs on the device.
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) check(call, #call)

typedef __typeof__(cuLaunchKernel) launch_function;

static const char PTX[] = ".version 7.0\n"
                          ".target sm_75\n"
                          ".address_size 64\n"
                          ".visible .entry by_driver(.param .u64 runs) {\n"
                          "  .reg .u64 %address;\n"
                          "  ld.param.u64 %address, [runs];\n"
                          "  red.add.u32 [%address], 1;\n"
                          "  ret;\n"
                          "}\n";

static CUdeviceptr runs;
static void *arguments[] = {&runs};

static void check(CUresult status, const char *call) {
    if (status == CUDA_SUCCESS)
        return;
    fprintf(stderr, "%s: CUDA error %d\n", call, status);
    exit(1);
}

static void launch(launch_function *entry, CUfunction kernel, int count) {
    CHECK(entry ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND);
    for (int i = 0; i < count; i++)
        CHECK(entry(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
}

static launch_function *by_proc_address(cuuint64_t flags) {
    void *entry = NULL;
    CHECK(cuGetProcAddress("cuLaunchKernel", &entry, CUDA_VERSION, flags, NULL));
    return (launch_function *)entry;
}

static CUfunction from_module(void) {
    CUmodule module;
    CUfunction kernel;
    CHECK(cuModuleLoadData(&module, PTX));
    CHECK(cuModuleGetFunction(&kernel, module, "by_driver"));
    return kernel;
}

static CUfunction from_library(void) {
    CUlibrary library;
    CUkernel kernel;
    CHECK(cuLibraryLoadData(&library, PTX, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&kernel, library, "by_driver"));
    return (CUfunction)kernel;
}

// The counts are powers of two, so a wrong total tells which way was missed or doubled.
static void launch_in_each_way(void) {
    CUfunction kernel = from_module();
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    launch(cuLaunchKernel, kernel, 1);
    launch((launch_function *)dlsym(driver, "cuLaunchKernel"), kernel, 2);
    launch((launch_function *)dlsym(driver, "cuLaunchKernel_ptsz"), kernel, 4);
    launch(by_proc_address(CU_GET_PROC_ADDRESS_LEGACY_STREAM), kernel, 8);
    launch(by_proc_address(CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM), kernel, 16);
    launch(cuLaunchKernel, from_library(), 32);

    CUlaunchConfig config = {.gridDimX = 1, .gridDimY = 1, .gridDimZ = 1};
    config.blockDimX = config.blockDimY = config.blockDimZ = 1;
    for (int i = 0; i < 64; i++)
        CHECK(cuLaunchKernelEx(&config, kernel, arguments, NULL));
    for (int i = 0; i < 128; i++)
        CHECK(cuLaunchCooperativeKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments));
}

int main(void) {
    CUdevice device;
    CUcontext context;
    unsigned count = 0;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuMemAlloc(&runs, sizeof count));
    CHECK(cuMemcpyHtoD(runs, &count, sizeof count));
    CHECK(cuCtxSynchronize());
    launch_in_each_way();
    CHECK(cuCtxSynchronize());
    CHECK(cuMemcpyDtoH(&count, runs, sizeof count));
    printf("RESULT {\"by_driver\": %u}\n", count);
    return 0;
}
