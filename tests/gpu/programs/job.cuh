// What the parts of the CUDA C job share. Every kernel counts its own runs on the device, which
// gives the tests a count that owes nothing to a profiler. Any thread.
#ifndef GPUSHIM_TESTS_GPU_JOB_CUH
#define GPUSHIM_TESTS_GPU_JOB_CUH

#include <cstdio>
#include <cstdlib>
#include <cuda_profiler_api.h>
#include <cuda_runtime.h>
#include <string>
#include <vector>

#define CHECK(call)                                                       \
    do {                                                                  \
        cudaError_t status = (call);                                      \
        if (status != cudaSuccess) {                                      \
            fprintf(stderr, "%s:%d: %s: %s\n", __FILE__, __LINE__, #call, \
                    cudaGetErrorName(status));                            \
            exit(1);                                                      \
        }                                                                 \
    } while (0)

// extern "C" keeps the name in the trace as it is written here.
#define COUNTING_KERNEL(name)                         \
    extern "C" __global__ void name(unsigned *runs) { \
        atomicAdd(runs, 1u);                          \
    }

// One device counter for each kernel name. Making it is the job's first use of CUDA.
class Tally {
  public:
    explicit Tally(std::vector<std::string> names);
    unsigned *operator[](const std::string &name) const;

    // Waits for the device, and prints the counters as one RESULT line.
    void print() const;

  private:
    std::vector<std::string> names_;
    unsigned *counters_;
};

#define LAUNCH(kernel, tally, count, stream)             \
    do {                                                 \
        for (int run = 0; run < (count); run++)          \
            kernel<<<1, 1, 0, stream>>>(tally[#kernel]); \
        CHECK(cudaGetLastError());                       \
    } while (0)

void job_launches();
void job_graphs();
void job_rank();
void job_spin();
void job_profiler_api();
void job_steps();
void job_graph_steps();
void job_plain_graphs();
void job_all_graphs();
void job_reset();
void job_nvtx();
void job_allocations();
void job_leak();

#endif
