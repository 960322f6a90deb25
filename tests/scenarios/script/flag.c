// Verbs for a kernel that waits for the host, as a collective waits for another rank. A WAY says
// how its flag is set: `pinned` (a store by the host), `launch` or `memset`.
#include "tests/scenarios/script/script.h"

enum { ENDED_BY_FLAG = 1 };

static const char ptx[] =
    PTX_HEADER ".visible .entry await_flag(.param .u64 ns, .param .u64 flag, .param .u64 outcome)\n"
               "{\n"
               ".reg .u64 until, now, from, to;\n"
               ".reg .u32 value;\n"
               ".reg .pred unset, again;\n"
               "ld.param.u64 until, [ns];\n"
               "ld.param.u64 from, [flag];\n"
               "ld.param.u64 to, [outcome];\n"
               "mov.u64 now, %globaltimer;\n"
               "add.u64 until, until, now;\n"
               "look:\n"
               "ld.volatile.global.u32 value, [from];\n"
               "setp.eq.u32 unset, value, 0;\n"
               "mov.u64 now, %globaltimer;\n"
               "setp.lt.and.u64 again, now, until, unset;\n"
               "@again bra look;\n"
               "selp.u32 value, 2, 1, unset;\n"
               "st.volatile.global.u32 [to], value;\n"
               "ret;\n"
               "}\n"
               ".visible .entry set_flag(.param .u64 flag)\n"
               "{\n"
               ".reg .u64 to;\n"
               "ld.param.u64 to, [flag];\n"
               "st.volatile.global.u32 [to], 1;\n"
               "ret;\n"
               "}\n";

static CUfunction await_flag, set_flag;
static CUstream waiting_stream;
static CUdeviceptr flag;
static const char *way;
static struct { _Atomic uint32_t flag, outcome; } * pinned;

static bool by(const char *name) {
    return strcmp(way, name) == 0;
}

static void launch_one(CUfunction function, CUstream stream, void **parameters) {
    CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL));
}

static void set(const struct statement *s) {
    (void)s;
    if (by("pinned"))
        pinned->flag = 1;
    else if (by("launch"))
        launch_one(set_flag, own_stream(), (void *[]){&flag});
    else
        CHECK(cuMemsetD32Async(flag, 1, 1, own_stream()));
}

static void clear(void) {
    pinned->flag = pinned->outcome = 0;
    if (!by("pinned"))
        CHECK(cuMemsetD32Async(flag, 0, 1, own_stream()));
    CHECK(cuStreamSynchronize(own_stream()));
}

// Does all that a real driver might wait for running kernels to do, such as loading code.
static void prepare(const struct statement *s) {
    CUmodule module;
    way = s->words[0];
    EXPECT(by("pinned") || by("launch") || by("memset"));
    own_stream();
    CHECK(cuModuleLoadData(&module, ptx));
    CHECK(cuModuleGetFunction(&await_flag, module, "await_flag"));
    CHECK(cuModuleGetFunction(&set_flag, module, "set_flag"));
    CHECK(cuStreamCreate(&waiting_stream, CU_STREAM_NON_BLOCKING));
    CHECK(cuMemAllocHost((void **)&pinned, sizeof *pinned));
    flag = (uintptr_t)&pinned->flag;
    if (!by("pinned"))
        CHECK(cuMemAlloc(&flag, sizeof(uint32_t)));
    set(s);
    clear();
}

static void await(const struct statement *s) {
    uint64_t limit_ns = number(s, 0) * 1000000;
    CUdeviceptr outcome = (uintptr_t)&pinned->outcome;
    launch_one(await_flag, waiting_stream, (void *[]){&limit_ns, &flag, &outcome});
    cuStreamQuery(waiting_stream); // so that the driver does not keep the launch to itself
}

static void join(const struct statement *s) {
    (void)s;
    CHECK(cuStreamSynchronize(waiting_stream));
    EXPECT_RESULT(pinned->outcome, ENDED_BY_FLAG);
    clear();
}

const struct verb flag_verbs[] = {
    {"flag", "WAY", prepare},
    {"await-flag", "LIMIT_MS", await},
    {"set-flag", "", set},
    {"expect-released", "", join},
    {0},
};
