// Throws C++ exceptions between launches, which a preload with its own unwinder would break.
#include "tests/scenarios/jobs/check.h"

#include <cuda.h>
#include <stdexcept>

namespace {

int unwound;

struct Witness {
    ~Witness() {
        unwound++;
    }
};

[[gnu::noinline]] void launch_and_throw(CUfunction function) {
    Witness witness;
    CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
    throw std::runtime_error("thrown");
}

} // namespace

int main() {
    CUcontext context;
    CUmodule module;
    CUfunction function;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, PTX_EMPTY("thrower")));
    CHECK(cuModuleGetFunction(&function, module, "thrower"));
    int caught = 0;
    for (int i = 0; i < 100; i++) {
        try {
            launch_and_throw(function);
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    CHECK(cuCtxSynchronize());
    printf("caught %d, unwound %d\n", caught, unwound);
}
