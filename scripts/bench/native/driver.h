// The CUDA driver for the benchmark's programs, real or simulated. It is loaded at run time, as
// frameworks do it, so the programs build with no CUDA library. Call driver_start first, from one
// thread; the rest is for any thread. A failure ends the program with a message.
#ifndef GPUSHIM_BENCH_DRIVER_H
#define GPUSHIM_BENCH_DRIVER_H

#include <cuda.h>
#include <stdint.h>

#define DRIVER_FUNCTIONS(F)        \
    F(cuInit)                      \
    F(cuDeviceGet)                 \
    F(cuDevicePrimaryCtxRetain)    \
    F(cuCtxSetCurrent)             \
    F(cuModuleLoadData)            \
    F(cuModuleGetFunction)         \
    F(cuStreamCreate)              \
    F(cuStreamSynchronize)         \
    F(cuStreamBeginCapture)        \
    F(cuStreamEndCapture)          \
    F(cuGraphInstantiateWithFlags) \
    F(cuGraphLaunch)               \
    F(cuLaunchKernel)

#define DRIVER_MEMBER(name) __typeof__(name) *(name);
extern struct driver {
    DRIVER_FUNCTIONS(DRIVER_MEMBER)
    void *library;
    CUcontext context;
    CUfunction empty_kernel;
} driver;

typedef __typeof__(cuLaunchKernel) launch_function;

#define CHECK(call) driver_check(call, #call)
void driver_check(CUresult status, const char *call);
_Noreturn void driver_fail(const char *what, const char *detail);

void driver_start(void);

// A function of the driver's. The second step lets cuda.h turn a name into its current version's.
#define QUOTE(name) #name
#define REAL(name) ((__typeof__(name) *)driver_find(QUOTE(name)))
void *driver_find(const char *name);

// Makes the context current in the calling thread, and gives it a stream of its own.
CUstream driver_new_stream(void);

void driver_launch_many(launch_function *launch, CUstream stream, int count);

uint64_t now_ns(void);

#endif
