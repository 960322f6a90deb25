// Graphs of every kind are made, replayed, changed and destroyed on two threads, without a pause,
// while a third opens and closes windows. So each of those falls before, in and after a window.
#include "tests/gpu/programs/graph_kinds.cuh"

#include <atomic>
#include <chrono>
#include <random>
#include <thread>

enum { WINDOWS = 12, WINDOW_MS = 30, REST_MS = 600 };

static std::atomic<bool> is_over;
static std::atomic<unsigned> replays;

static void use_graphs(unsigned seed, bool only_plain) {
    std::vector<GraphKind> kinds;
    for (const GraphKind &kind : GRAPH_KINDS)
        if (kind.is_plain || !only_plain)
            kinds.push_back(kind);
    std::minstd_rand random(seed);
    Graph blank;
    CHECK(cudaStreamCreateWithFlags(&blank.stream, cudaStreamNonBlocking));
    CHECK(cudaMalloc(&blank.sum, 2 * sizeof *blank.sum));
    CHECK(cudaMemsetAsync(blank.sum, 0, 2 * sizeof *blank.sum, blank.stream));
    // The first of each kind lasts to the end, and the second is made anew now and then.
    std::vector<Graph> graphs(2 * kinds.size(), blank);
    for (size_t i = 0; i < graphs.size(); i++)
        kinds[i % kinds.size()].make(graphs[i]);
    for (unsigned expected = 0, sum; !is_over; replays++) {
        size_t i = random() % graphs.size();
        if (i >= kinds.size() && random() % 64 == 0) {
            graphs[i].destroy();
            kinds[i % kinds.size()].make(graphs[i] = blank);
            continue;
        }
        graphs[i].replay();
        expected += graphs[i].gain;
        CHECK(cudaMemcpyAsync(&sum, blank.sum, sizeof sum, cudaMemcpyDeviceToHost, blank.stream));
        CHECK(cudaStreamSynchronize(blank.stream));
        if (sum != expected) {
            fprintf(stderr, "%s: %u, not %u\n", kinds[i % kinds.size()].name, sum, expected);
            exit(1);
        }
    }
}

static void rest(int milliseconds) {
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
}

static void open_windows(bool only_plain) {
    CHECK(cudaFree(nullptr));
    std::thread first(use_graphs, 1, only_plain), second(use_graphs, 2, only_plain);
    while (replays < 200)
        rest(1);
    for (int window = 0; window < WINDOWS; window++) {
        CHECK(cudaProfilerStart());
        for (unsigned before = replays; replays < before + 20;)
            rest(WINDOW_MS);
        CHECK(cudaProfilerStop());
        rest(REST_MS);
    }
    is_over = true;
    first.join();
    second.join();
    printf("RESULT {\"windows\": %d, \"replays\": %u}\n", WINDOWS, replays.load());
}

void job_plain_graphs() {
    open_windows(true);
}

void job_all_graphs() {
    open_windows(false);
}
