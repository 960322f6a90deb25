#include "tests/gpu/programs/graph_kinds.cuh"

extern "C" __global__ void add(unsigned *sum, unsigned amount) {
    atomicAdd(sum, amount);
}

extern "C" __global__ void add_from(unsigned *sum, const unsigned *amount) {
    atomicAdd(sum, *amount);
}

extern "C" __global__ void add_and_loop(unsigned *sum, cudaGraphConditionalHandle again) {
    atomicAdd(sum, 1u);
    cudaGraphSetConditional(again, ++sum[1] < 3);
}

void Graph::replay() {
    if (before)
        before(*this);
    CHECK(cudaGraphLaunch(executable, other ? other : stream));
    if (after)
        after(*this);
}

void Graph::destroy() {
    CHECK(cudaGraphExecDestroy(executable));
    if (graph)
        CHECK(cudaGraphDestroy(graph));
}

template <typename Work> static cudaGraph_t captured(cudaStream_t stream, Work work) {
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    work();
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

template <typename Work> static void build(Graph &it, Work work, unsigned flags = 0) {
    it.graph = captured(it.stream, work);
    CHECK(cudaGraphInstantiateWithFlags(&it.executable, it.graph, flags));
}

static void adds(Graph &it, int count, cudaStream_t stream) {
    for (int i = 0; i < count; i++)
        add<<<1, 1, 0, stream>>>(it.sum, 1);
    it.gain += count;
}

static void line(Graph &it) {
    build(it, [&] { adds(it, 9, it.stream); });
}

static void long_line(Graph &it) {
    build(it, [&] { adds(it, 2500, it.stream); });
}

static void branches(Graph &it) {
    cudaStream_t side;
    cudaEvent_t event;
    CHECK(cudaStreamCreate(&side));
    CHECK(cudaEventCreate(&event));
    build(it, [&] {
        for (int i = 0; i < 3; i++) {
            CHECK(cudaEventRecord(event, it.stream));
            CHECK(cudaStreamWaitEvent(side, event));
            adds(it, 2, side);
            adds(it, 3, it.stream);
            CHECK(cudaEventRecord(event, side));
            CHECK(cudaStreamWaitEvent(it.stream, event));
        }
    });
    CHECK(cudaEventDestroy(event));
    CHECK(cudaStreamDestroy(side));
}

static unsigned *pinned_seven() {
    static thread_local unsigned *words;
    if (!words) {
        CHECK(cudaMallocHost(&words, 2 * sizeof *words));
        words[0] = 7;
    }
    return words;
}

static void copies(Graph &it) {
    unsigned *host = pinned_seven(), *scratch = it.sum + 1;
    build(it, [&] {
        CHECK(cudaMemcpyAsync(scratch, host, sizeof *host, cudaMemcpyDefault, it.stream));
        add_from<<<1, 1, 0, it.stream>>>(it.sum, scratch);
        CHECK(cudaMemcpyAsync(scratch, it.sum, sizeof *host, cudaMemcpyDefault, it.stream));
        CHECK(cudaMemcpyAsync(host + 1, scratch, sizeof *host, cudaMemcpyDefault, it.stream));
        CHECK(cudaMemsetAsync(scratch, 0, sizeof *scratch, it.stream));
        add_from<<<1, 1, 0, it.stream>>>(it.sum, scratch);
    });
    it.gain = 7;
}

static void host_and_event(Graph &it) {
    static thread_local cudaEvent_t event;
    if (!event)
        CHECK(cudaEventCreate(&event));
    build(it, [&] {
        adds(it, 2, it.stream);
        CHECK(cudaLaunchHostFunc(
            it.stream, [](void *) {}, nullptr));
        CHECK(cudaEventRecordWithFlags(event, it.stream, cudaEventRecordExternal));
        adds(it, 2, it.stream);
        CHECK(cudaStreamWaitEvent(it.stream, event, cudaEventWaitExternal));
        adds(it, 2, it.stream);
    });
}

static void allocating(Graph &it) {
    build(it, [&] {
        unsigned *block;
        CHECK(cudaMallocAsync(&block, 1 << 20, it.stream));
        CHECK(cudaMemsetAsync(block, 0, sizeof *block, it.stream));
        add<<<1, 1, 0, it.stream>>>(block, 5);
        add_from<<<1, 1, 0, it.stream>>>(it.sum, block);
        CHECK(cudaFreeAsync(block, it.stream));
    });
    it.gain = 5;
}

static void trimmed(Graph &it) {
    allocating(it);
    it.after = [](Graph &it) {
        CHECK(cudaStreamSynchronize(it.stream));
        CHECK(cudaDeviceGraphMemTrim(0));
    };
}

// As PyTorch makes them.
static void orphaned(Graph &it) {
    build(
        it, [&] { adds(it, 9, it.stream); },
        cudaGraphInstantiateFlagAutoFreeOnLaunch | cudaGraphInstantiateFlagUseNodePriority);
    CHECK(cudaGraphDestroy(it.graph));
    it.graph = nullptr;
}

static void roaming(Graph &it) {
    branches(it);
    it.before = [](Graph &it) {
        CHECK(cudaStreamSynchronize(it.stream));
        CHECK(cudaStreamCreateWithPriority(&it.other, cudaStreamNonBlocking, -(rand() % 3)));
    };
    it.after = [](Graph &it) {
        CHECK(cudaStreamSynchronize(it.other));
        CHECK(cudaStreamDestroy(it.other));
    };
}

static void nested(Graph &it) {
    cudaGraph_t child = captured(it.stream, [&] { adds(it, 4, it.stream); });
    cudaGraphNode_t first, second;
    CHECK(cudaGraphCreate(&it.graph, 0));
    CHECK(cudaGraphAddChildGraphNode(&first, it.graph, nullptr, 0, child));
    CHECK(cudaGraphAddChildGraphNode(&second, it.graph, &first, 1, child));
    CHECK(cudaGraphInstantiateWithFlags(&it.executable, it.graph, 0));
    CHECK(cudaGraphDestroy(child));
    it.gain *= 2;
}

static void looping(Graph &it) {
    it.graph = captured(it.stream,
                        [&] { CHECK(cudaMemsetAsync(it.sum + 1, 0, sizeof *it.sum, it.stream)); });
    cudaGraphNode_t reset, loop;
    size_t one = 1;
    CHECK(cudaGraphGetNodes(it.graph, &reset, &one));
    cudaGraphConditionalHandle again;
    CHECK(cudaGraphConditionalHandleCreate(&again, it.graph, 1, cudaGraphCondAssignDefault));
    cudaGraphNodeParams node = {};
    node.type = cudaGraphNodeTypeConditional;
    node.conditional.handle = again;
    node.conditional.type = cudaGraphCondTypeWhile;
    node.conditional.size = 1;
#if CUDART_VERSION >= 13000
    CHECK(cudaGraphAddNode(&loop, it.graph, &reset, nullptr, 1, &node));
#else
    CHECK(cudaGraphAddNode(&loop, it.graph, &reset, 1, &node));
#endif
    cudaGraph_t body = node.conditional.phGraph_out[0];
    CHECK(cudaStreamBeginCaptureToGraph(it.stream, body, nullptr, nullptr, 0,
                                        cudaStreamCaptureModeRelaxed));
    add_and_loop<<<1, 1, 0, it.stream>>>(it.sum, again);
    CHECK(cudaStreamEndCapture(it.stream, &body));
    CHECK(cudaGraphInstantiateWithFlags(&it.executable, it.graph, 0));
    it.gain = 3;
}

static void with_attribute(Graph &it, cudaLaunchAttribute attribute) {
    cudaLaunchConfig_t config = {1, 1, 0, it.stream, &attribute, 1};
    build(it, [&] {
        for (it.gain = 0; it.gain < 6; it.gain++)
            CHECK(cudaLaunchKernelEx(&config, add, it.sum, 1u));
    });
}

static void overlapping(Graph &it) {
    cudaLaunchAttribute attribute = {};
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attribute.val.programmaticStreamSerializationAllowed = 1;
    with_attribute(it, attribute);
}

static void cooperative(Graph &it) {
    cudaLaunchAttribute attribute = {};
    attribute.id = cudaLaunchAttributeCooperative;
    attribute.val.cooperative = 1;
    with_attribute(it, attribute);
}

static void device_launchable(Graph &it) {
    build(
        it, [&] { adds(it, 5, it.stream); }, cudaGraphInstantiateFlagDeviceLaunch);
    CHECK(cudaGraphUpload(it.executable, it.stream));
}

static void uploaded(Graph &it) {
    line(it);
    it.before = [](Graph &it) { CHECK(cudaGraphUpload(it.executable, it.stream)); };
}

static void updated(Graph &it) {
    line(it);
    it.before = [](Graph &it) {
        unsigned amount = it.gain / 9 % 3 + 1;
        cudaGraph_t next = captured(it.stream, [&] {
            for (int i = 0; i < 9; i++)
                add<<<1, 1, 0, it.stream>>>(it.sum, amount);
        });
        cudaGraphExecUpdateResultInfo result;
        CHECK(cudaGraphExecUpdate(it.executable, next, &result));
        CHECK(cudaGraphDestroy(next));
        it.gain = 9 * amount;
    };
}

static void edited(Graph &it) {
    line(it);
    it.before = [](Graph &it) {
        cudaGraphNode_t nodes[2];
        size_t two = 2;
        CHECK(cudaGraphGetNodes(it.graph, nodes, &two));
        bool was_first_form = it.gain == 9;
        unsigned amount = was_first_form ? 4 : 1;
        void *arguments[] = {&it.sum, &amount};
        cudaKernelNodeParams kernel = {(void *)add, 1, 1, 0, arguments, nullptr};
        CHECK(cudaGraphExecKernelNodeSetParams(it.executable, nodes[0], &kernel));
        CHECK(cudaGraphNodeSetEnabled(it.executable, nodes[1], !was_first_form));
        it.gain = was_first_form ? 11 : 9;
    };
}

const std::vector<GraphKind> GRAPH_KINDS = {
    {"line", line},
    {"long line", long_line},
    {"branches", branches},
    {"copies", copies},
    {"host and event", host_and_event},
    {"allocating", allocating},
    {"nested", nested},
    {"looping", looping},
    {"overlapping", overlapping},
    {"cooperative", cooperative},
    {"trimmed", trimmed},
    {"orphaned", orphaned},
    {"roaming", roaming},
    {"device-launchable", device_launchable, false},
    {"uploaded", uploaded, false},
    {"updated", updated, false},
    {"edited", edited, false},
};
