// Jobs whose kernels tell by name or by number on which side of a window's edge they ran. They
// don't pause at the edges: the GPU lags, as it does in a real job.
#include "tests/gpu/programs/job.cuh"

#include <nvtx3/nvToolsExt.h>

COUNTING_KERNEL(inside)
COUNTING_KERNEL(outside)
COUNTING_KERNEL(step_work)
COUNTING_KERNEL(step_edge)

enum { STEPS = 20 };

void job_profiler_api() {
    Tally tally({"inside", "outside"});
    for (int count : {50, 30}) {
        LAUNCH(outside, tally, 200, 0);
        CHECK(cudaProfilerStart());
        LAUNCH(inside, tally, count, 0);
        CHECK(cudaProfilerStop());
    }
    LAUNCH(outside, tally, 200, 0);
    tally.print();
}

// Step n launches n + 1 step_work, so a window that is a step out holds another number of them.
void job_steps() {
    Tally tally({"step_work", "step_edge"});
    for (int step = 0; step < STEPS; step++) {
        nvtxRangePushA("step");
        LAUNCH(step_work, tally, step + 1, 0);
        LAUNCH(step_edge, tally, 1, 0);
        CHECK(cudaDeviceSynchronize());
        nvtxRangePop();
    }
    tally.print();
}

// The same steps, with step_edge in a graph that is older than any window.
void job_graph_steps() {
    Tally tally({"step_work", "step_edge"});
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    LAUNCH(step_edge, tally, 1, stream);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    for (int step = 0; step < STEPS; step++) {
        LAUNCH(step_work, tally, step + 1, stream);
        CHECK(cudaGraphLaunch(executable, stream));
    }
    tally.print();
}

// One window over three contexts, each of which leaves 64 MiB for the reset to free.
void job_reset() {
    CHECK(cudaFree(nullptr));
    CHECK(cudaProfilerStart());
    for (int count : {30, 40, 50}) {
        if (count != 30)
            CHECK(cudaDeviceReset());
        Tally tally({"inside"});
        void *left;
        CHECK(cudaMalloc(&left, 64 << 20));
        LAUNCH(inside, tally, count, 0);
        tally.print();
    }
    CHECK(cudaProfilerStop());
}

static void range_in_domain() {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("a domain");
    nvtxEventAttributes_t attributes = {};
    attributes.version = NVTX_VERSION;
    attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
    attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    attributes.message.registered = nvtxDomainRegisterStringA(domain, "registered");
    nvtxDomainRangePushEx(domain, &attributes);
    nvtxDomainRangePop(domain);
}

void job_nvtx() {
    Tally tally({"inside", "outside"});
    nvtxRangeId_t started = nvtxRangeStartA("started");
    LAUNCH(outside, tally, 20, 0);
    nvtxRangePushA("outer");
    for (int i = 0; i < 5; i++) {
        nvtxRangePushA("inner");
        LAUNCH(inside, tally, 3, 0);
        nvtxRangePop();
    }
    nvtxRangePop();
    nvtxMarkA("a mark");
    range_in_domain();
    LAUNCH(outside, tally, 20, 0);
    nvtxRangeEnd(started);
    tally.print();
}
