// Verbs for a kernel that stores to no memory, and for calls that then fail.
#include "tests/scenarios/script/script.h"

#include <signal.h>

static const char ptx[] = PTX_HEADER ".visible .entry stray_store()\n"
                                     "{\n"
                                     ".reg .u64 nowhere;\n"
                                     "mov.u64 nowhere, 8;\n"
                                     "st.global.u32 [nowhere], 1;\n"
                                     "ret;\n"
                                     "}\n";

static void stray(const struct statement *s) {
    (void)s;
    CUmodule module;
    CUfunction function;
    CUstream stream = own_stream();
    CHECK(cuModuleLoadData(&module, ptx));
    CHECK(cuModuleGetFunction(&function, module, "stray_store"));
    CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
}

// HOW is `sync` or `poll`.
static void meet_fault(const struct statement *s) {
    CUresult result = CUDA_ERROR_NOT_READY;
    bool polls = strcmp(s->words[0], "poll") == 0;
    while (result == CUDA_ERROR_NOT_READY)
        result = polls ? cuStreamQuery(own_stream()) : cuStreamSynchronize(own_stream());
    EXPECT_RESULT(result, CUDA_ERROR_ILLEGAL_ADDRESS);
}

static void die(const struct statement *s) {
    (void)s;
    raise(SIGKILL);
}

const struct verb fault_verbs[] = {
    {"stray", "", stray},
    {"meet-fault", "HOW", meet_fault},
    {"die", "", die},
    {0},
};
