// Jobs that launch kernels in each way that the runtime offers.
#include "tests/gpu/programs/job.cuh"

#include <thread>

COUNTING_KERNEL(by_chevrons)
COUNTING_KERNEL(by_launch_kernel)
COUNTING_KERNEL(by_launch_ex)
COUNTING_KERNEL(by_cooperative)
COUNTING_KERNEL(from_threads)
COUNTING_KERNEL(captured_node)
COUNTING_KERNEL(added_node)
COUNTING_KERNEL(beside_graph)
COUNTING_KERNEL(rank_work)

static __device__ unsigned long long gpu_time_ns() {
    unsigned long long time_ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time_ns));
    return time_ns;
}

// The count of turns ends it even if the timer were to stand still.
extern "C" __global__ void spin_1ms(unsigned *runs) {
    unsigned long long end_ns = gpu_time_ns() + 1000000;
    for (int turn = 0; turn < 10000000 && gpu_time_ns() < end_ns; turn++) {
    }
    atomicAdd(runs, 1u);
}

static void launch_by_functions(const Tally &tally, cudaStream_t stream) {
    unsigned *runs = tally["by_launch_kernel"];
    void *arguments[] = {&runs};
    for (int i = 0; i < 70; i++)
        CHECK(cudaLaunchKernel((const void *)by_launch_kernel, 1, 1, arguments, 0, stream));

    cudaLaunchConfig_t config = {};
    config.gridDim = config.blockDim = dim3(1);
    config.stream = stream;
    for (int i = 0; i < 30; i++)
        CHECK(cudaLaunchKernelEx(&config, by_launch_ex, tally["by_launch_ex"]));

    runs = tally["by_cooperative"];
    for (int i = 0; i < 9; i++)
        CHECK(cudaLaunchCooperativeKernel((const void *)by_cooperative, 1, 1, arguments, 0, 0));
}

void job_launches() {
    Tally tally(
        {"by_chevrons", "by_launch_kernel", "by_launch_ex", "by_cooperative", "from_threads"});
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    LAUNCH(by_chevrons, tally, 100, 0);
    launch_by_functions(tally, stream);

    std::vector<std::thread> threads;
    for (int i = 0; i < 4; i++)
        threads.emplace_back([&] {
            LAUNCH(from_threads, tally, 250, 0);
            CHECK(cudaStreamSynchronize(0));
        });
    for (auto &thread : threads)
        thread.join();
    tally.print();
}

static void add_node(cudaGraph_t graph, unsigned *runs) {
    void *arguments[] = {&runs};
    cudaKernelNodeParams parameters = {};
    parameters.func = (void *)added_node;
    parameters.gridDim = parameters.blockDim = dim3(1);
    parameters.kernelParams = arguments;
    cudaGraphNode_t node;
    CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters));
}

void job_graphs() {
    Tally tally({"captured_node", "added_node", "beside_graph"});
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    LAUNCH(captured_node, tally, 19, stream);
    CHECK(cudaStreamEndCapture(stream, &graph));
    add_node(graph, tally["added_node"]);
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    for (int replay = 0; replay < 100; replay++)
        CHECK(cudaGraphLaunch(executable, stream));
    LAUNCH(beside_graph, tally, 7, stream);
    tally.print();
}

void job_rank() {
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    if (!rank)
        rank = getenv("PMI_RANK");
    if (!rank) {
        fprintf(stderr, "this job needs a rank from mpirun\n");
        exit(1);
    }
    Tally tally({"rank_work"});
    LAUNCH(rank_work, tally, 10 * (atoi(rank) + 1), 0);
    tally.print();
}

void job_spin() {
    Tally tally({"spin_1ms"});
    LAUNCH(spin_1ms, tally, 50, 0);
    tally.print();
}
