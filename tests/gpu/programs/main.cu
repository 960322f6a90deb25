// The CUDA C job of the GPU tests: `job NAME` runs one row of the table below.
#include "tests/gpu/programs/job.cuh"

#include <algorithm>
#include <cstring>

static const struct {
    const char *name;
    void (*run)();
} JOBS[] = {
    {"launches", job_launches},
    {"graphs", job_graphs},
    {"rank", job_rank},
    {"spin", job_spin},
    {"profiler-api", job_profiler_api},
    {"steps", job_steps},
    {"graph-steps", job_graph_steps},
    {"plain-graphs", job_plain_graphs},
    {"all-graphs", job_all_graphs},
    {"reset", job_reset},
    {"nvtx", job_nvtx},
    {"allocations", job_allocations},
    {"leak", job_leak},
};

Tally::Tally(std::vector<std::string> names) : names_(names) {
    CHECK(cudaMalloc(&counters_, names_.size() * sizeof *counters_));
    std::vector<unsigned> zeros(names_.size());
    CHECK(cudaMemcpy(counters_, zeros.data(), zeros.size() * sizeof zeros[0],
                     cudaMemcpyHostToDevice));
    CHECK(cudaDeviceSynchronize());
}

unsigned *Tally::operator[](const std::string &name) const {
    auto place = std::find(names_.begin(), names_.end(), name);
    if (place == names_.end()) {
        fprintf(stderr, "no counter for %s\n", name.c_str());
        exit(1);
    }
    return counters_ + (place - names_.begin());
}

void Tally::print() const {
    std::vector<unsigned> runs(names_.size());
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(runs.data(), counters_, runs.size() * sizeof runs[0], cudaMemcpyDeviceToHost));
    std::string pairs;
    for (size_t i = 0; i < runs.size(); i++)
        pairs += (i ? ", \"" : "\"") + names_[i] + "\": " + std::to_string(runs[i]);
    printf("RESULT {%s}\n", pairs.c_str());
    fflush(stdout);
}

int main(int argc, char **argv) {
    for (const auto &job : JOBS) {
        if (argc == 2 && strcmp(argv[1], job.name) == 0) {
            job.run();
            return 0;
        }
    }
    fprintf(stderr, "give one of these jobs:");
    for (const auto &job : JOBS)
        fprintf(stderr, " %s", job.name);
    fprintf(stderr, "\n");
    return 2;
}
