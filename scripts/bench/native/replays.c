// replays KERNELS: replays a graph of empty kernels as fast as the driver takes it, until so many
// have run. Prints JSON: the count, when the replays ran, and resident memory along the way.
#include "scripts/bench/native/driver.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NODES = 1000, SAMPLES = 40 };

static CUgraphExec make_graph(CUstream stream) {
    CUgraph graph;
    CUgraphExec executable;
    CHECK(driver.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    driver_launch_many(driver.cuLaunchKernel, stream, NODES);
    CHECK(driver.cuStreamEndCapture(stream, &graph));
    CHECK(driver.cuGraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
}

static uint64_t status_bytes(const char *key) {
    char line[256];
    uint64_t kib = 0;
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        driver_fail("cannot read", "/proc/self/status");
    while (fgets(line, sizeof line, status))
        if (strncmp(line, key, strlen(key)) == 0)
            kib = strtoull(line + strlen(key), NULL, 10);
    fclose(status);
    if (kib == 0)
        driver_fail("/proc/self/status lacks", key);
    return kib * 1024;
}

int main(int argc, char **argv) {
    uint64_t replays = argc == 2 ? strtoull(argv[1], NULL, 10) / NODES : 0;
    if (replays < SAMPLES)
        driver_fail("usage", "replays KERNELS, with at least 40000 kernels");
    driver_start();
    CUstream stream = driver_new_stream();
    CUgraphExec graph = make_graph(stream);

    uint64_t done = 0;
    printf("{\"start_ns\": %" PRIu64 ", \"resident_bytes\": [", now_ns());
    for (uint64_t sample = 1; sample <= SAMPLES; sample++) {
        for (; done < replays * sample / SAMPLES; done++)
            CHECK(driver.cuGraphLaunch(graph, stream));
        printf("%s%" PRIu64, sample > 1 ? "," : "", status_bytes("VmRSS:"));
    }
    CHECK(driver.cuStreamSynchronize(stream));
    printf("], \"end_ns\": %" PRIu64 ", \"kernels\": %" PRIu64 ", \"peak_bytes\": %" PRIu64 "}\n",
           now_ns(), done * NODES, status_bytes("VmHWM:"));
    return 0;
}
