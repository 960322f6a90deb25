// A small CUDA job to profile: each step uploads a batch, smooths it on the GPU and adds it to a
// running total. It uses the driver API and PTX, so building it takes no nvcc, and it knows nothing
// of gpushim. With --probe it only says, by its exit status, whether CUDA has a device.
#include <cuda.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS = 50, LAYERS = 6, ELEMENTS = 1 << 20, BLOCK = 256, ROUNDS = 200 };
#define BYTES (ELEMENTS * sizeof(float))

// A kernel that loads x = in[i] and y = out[i], runs BODY, and stores out[i] = y.
#define KERNEL(name, body)                                                         \
    ".visible .entry " name "(.param .u64 in, .param .u64 out, .param .u32 n) {\n" \
    ".reg .b32 %i, %block, %width, %n; .reg .b64 %from, %to, %offset;\n"           \
    ".reg .f32 %x, %y; .reg .pred %more;\n"                                        \
    "ld.param.u64 %from, [in]; ld.param.u64 %to, [out]; ld.param.u32 %n, [n];\n"   \
    "mov.u32 %i, %tid.x; mov.u32 %block, %ctaid.x; mov.u32 %width, %ntid.x;\n"     \
    "mad.lo.u32 %i, %block, %width, %i; mul.wide.u32 %offset, %i, 4;\n"            \
    "add.u64 %from, %from, %offset; add.u64 %to, %to, %offset;\n"                  \
    "ld.f32 %x, [%from]; ld.f32 %y, [%to];\n" body "st.f32 [%to], %y; ret;\n}\n"

// clang-format off
static const char ptx[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n"
    KERNEL("scale", "mul.f32 %y, %x, 0.5;\n")
    KERNEL("accumulate", "add.f32 %y, %y, %x;\n")
    // y = y / 2 + x, n times over, which settles at 2x.
    KERNEL("smooth", "again: fma.rn.f32 %y, %y, 0.5, %x; sub.u32 %n, %n, 1;\n"
                     "setp.ne.u32 %more, %n, 0; @%more bra again;\n");
// clang-format on

#define CHECK(call) check(call, #call)

struct job {
    CUfunction scale, smooth, accumulate;
    CUstream stream;
    CUdeviceptr batch, total;
    float *host;
};

static void check(CUresult result, const char *call) {
    if (result == CUDA_SUCCESS)
        return;
    const char *name = NULL;
    cuGetErrorName(result, &name);
    fprintf(stderr, "demo job: %s: %s\n", call, name ? name : "an unknown error");
    exit(1);
}

static struct job job_start(void) {
    CUdevice device;
    CUcontext context;
    CUmodule module;
    struct job job;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, ptx));
    CHECK(cuModuleGetFunction(&job.scale, module, "scale"));
    CHECK(cuModuleGetFunction(&job.smooth, module, "smooth"));
    CHECK(cuModuleGetFunction(&job.accumulate, module, "accumulate"));
    CHECK(cuStreamCreate(&job.stream, CU_STREAM_NON_BLOCKING));
    CHECK(cuMemAllocHost((void **)&job.host, BYTES));
    CHECK(cuMemAlloc(&job.batch, BYTES));
    CHECK(cuMemAlloc(&job.total, BYTES));
    CHECK(cuMemsetD32Async(job.total, 0, ELEMENTS, job.stream));
    for (int i = 0; i < ELEMENTS; i++)
        job.host[i] = 1;
    return job;
}

static void launch(const struct job *job, CUfunction kernel, CUdeviceptr in, CUdeviceptr out) {
    unsigned rounds = ROUNDS;
    void *arguments[] = {&in, &out, &rounds};
    CHECK(cuLaunchKernel(kernel, ELEMENTS / BLOCK, 1, 1, BLOCK, 1, 1, 0, job->stream, arguments,
                         NULL));
}

static void step(const struct job *job) {
    CUdeviceptr scratch;
    nvtxRangePushA("step");
    CHECK(cuMemAllocAsync(&scratch, BYTES, job->stream));
    CHECK(cuMemsetD32Async(scratch, 0, ELEMENTS, job->stream));
    CHECK(cuMemcpyHtoDAsync(job->batch, job->host, BYTES, job->stream));
    nvtxRangePushA("layers");
    for (int layer = 0; layer < LAYERS; layer++) {
        launch(job, job->smooth, job->batch, scratch);
        launch(job, job->scale, scratch, job->batch);
    }
    nvtxRangePop();
    launch(job, job->accumulate, job->batch, job->total);
    CHECK(cuMemFreeAsync(scratch, job->stream));
    CHECK(cuStreamSynchronize(job->stream));
    nvtxRangePop();
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "--probe") == 0) {
        int count = 0;
        return cuInit(0) != CUDA_SUCCESS || cuDeviceGetCount(&count) != CUDA_SUCCESS || count == 0;
    }
    struct job job = job_start();
    for (int i = 0; i < STEPS; i++)
        step(&job);
    CHECK(cuMemcpyDtoH(job.host, job.total, BYTES));
    CHECK(cuMemFree(job.batch));
    CHECK(cuMemFree(job.total));
    CHECK(cuMemFreeHost(job.host));
    printf("demo job: ran %d steps of %d kernels\n", STEPS, 2 * LAYERS + 1);
    return 0;
}
