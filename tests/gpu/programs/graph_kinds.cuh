// One graph of each kind that CUDA has. Each adds to a counter, so that a replay that does less or
// more than it should is seen. Any thread, each with graphs of its own.
#ifndef GPUSHIM_TESTS_GPU_GRAPH_KINDS_CUH
#define GPUSHIM_TESTS_GPU_GRAPH_KINDS_CUH

#include "tests/gpu/programs/job.cuh"

#include <functional>

struct Graph {
    cudaStream_t stream;
    unsigned *sum;     // on the device, with one more word as scratch
    unsigned gain = 0; // what a replay adds to it
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    std::function<void(Graph &)> before, after; // a replay, if the kind has them
    cudaStream_t other = nullptr;               // to replay in, if not `stream`

    void replay();
    void destroy();
};

struct GraphKind {
    const char *name;
    void (*make)(Graph &);
    bool is_plain = true; // neither uploaded nor changed, so that CUPTI may be detached
};

extern const std::vector<GraphKind> GRAPH_KINDS;

#endif
