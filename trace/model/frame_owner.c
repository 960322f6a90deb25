#include "trace/model/frame_owner.h"

#include <fnmatch.h>
#include <string.h>

enum claim {
    CLAIM_MARK,
    CLAIM_CUDA,
    CLAIM_LIBRARY,   // native code that was installed, or that Python called and that has no source
    CLAIM_FRAMEWORK, // Python's own library too
    CLAIM_PACKAGE,   // any other installed Python, which may be all that there is of the job
    CLAIM_OWN,
};

// clang-format off
static const char *const cuda_functions[] = {
    "cu[A-Z]*", "cuda[A-Z]*", "cudaError cuda[A-Z]*", "__cuda*", "libcudart_static_*",
    "*__device_stub_*", "cublas[A-Z]*", "cudnn[A-Z]*", "nccl[A-Z]*", NULL};
static const char *const cuda_objects[] = {
    "*/libcuda.so*", "*/libcudart*", "*/libcublas*", "*/libcudnn*", "*/libcufft*", "*/libcurand*",
    "*/libcusolver*", "*/libcusparse*", "*/libcupti*", "*/libnccl*", NULL};
static const char *const installed_objects[] = {
    "/lib/*", "/lib64/*", "/usr/lib/*", "/usr/lib64/*", "*/libc.so*", "*/libstdc++*", "*/libgomp*",
    "*/libffi*", "*/libpython*", "*/libc10*", "*/libtorch*", NULL};
static const char *const installed_sources[] = {
    "/usr/include/*", "*/include/c++/*", "*/include/cuda*", "*/include/crt/*", "*/thrust/*",
    "*/cub/*", "*/include/ATen/*", "*/include/c10/*", "*.cudafe1.*", NULL};
static const char *const packages[] = {"*site-packages/*", "*dist-packages/*", NULL};
static const char *const frameworks[] = {
    "torch/*", "*-packages/torch/*", "*-packages/triton/*", "*-packages/jax/*", "*-packages/cupy/*",
    "*/torchinductor_*/*", "<frozen *", "<eval_with_key>*", "<built-in*", NULL};
// clang-format on

static bool matches(struct text text, const char *const *patterns) {
    for (; text.data && *patterns; patterns++)
        if (fnmatch(*patterns, text.data, 0) == 0)
            return true;
    return false;
}

// PyTorch's folder, wherever it was put, is known from its libraries.
static bool is_in_pytorch(const struct frame_table *table, struct text file) {
    for (size_t i = 0; i < table->objects.count; i++) {
        const char *path = table->objects.items[i].path.data, *rest = strstr(path, "/torch/lib/");
        if (rest && !strncmp(path, file.data, (size_t)(rest - path) + strlen("/torch/")))
            return true;
    }
    return false;
}

static enum claim python_claim(const struct frame_table *table, struct text file) {
    if (!file.data || matches(file, frameworks) || is_in_pytorch(table, file))
        return CLAIM_FRAMEWORK;
    if (matches(file, packages))
        return CLAIM_PACKAGE;
    return fnmatch("*/lib*/python3.[0-9]*/*", file.data, 0) == 0 ? CLAIM_FRAMEWORK : CLAIM_OWN;
}

static enum claim native_claim(const struct frame *frame) {
    if (matches(frame->object, cuda_objects) || matches(frame->function, cuda_functions))
        return CLAIM_CUDA;
    bool installed = matches(frame->object, installed_objects) ||
                     matches(frame->object, packages) || matches(frame->file, installed_sources) ||
                     (frame->object.data && strstr(frame->object.data, "/lib-dynload/"));
    return installed || text_is(frame->function, "_start") ? CLAIM_LIBRARY : CLAIM_OWN;
}

uint8_t frame_owner_claim(const struct frame_table *table, const struct frame *frame) {
    if (frame->language == FRAME_PYTHON)
        return python_claim(table, frame->file);
    return frame->language == FRAME_NATIVE ? native_claim(frame) : CLAIM_MARK;
}

static bool is_launch_stub(const struct frame *frame) {
    return frame->claim == CLAIM_CUDA && frame->function.data &&
           strstr(frame->function.data, "__device_stub_");
}

// A static runtime is part of the job's program, and its inner functions may have no names. So what
// CUDA has called in the same object, without a source, counts as CUDA's too.
static enum claim claim_in_stack(const struct frame *frame, const struct frame *caller,
                                 const struct frame *callee, bool under_python) {
    if (frame->language != FRAME_NATIVE)
        return frame->claim;
    if (callee && is_launch_stub(callee))
        return CLAIM_CUDA; // nvcc's host function with the kernel's name
    if (frame->file.data)
        return frame->claim;
    if (caller && caller->claim == CLAIM_CUDA && caller->object.data == frame->object.data)
        return CLAIM_CUDA;
    return under_python && frame->claim == CLAIM_OWN ? CLAIM_LIBRARY : frame->claim;
}

size_t frame_owner_choose(struct frame *frames, size_t count) {
    size_t chosen = 0;
    bool under_python = false;
    for (size_t i = 0; i < count; i++) {
        under_python |= frames[i].language == FRAME_PYTHON;
        frames[i].claim = claim_in_stack(&frames[i], i ? &frames[i - 1] : NULL,
                                         i + 1 < count ? &frames[i + 1] : NULL, under_python);
        if (frames[i].claim >= frames[chosen].claim)
            chosen = i;
    }
    for (size_t i = 0; i < count; i++)
        frames[i].own = frames[i].claim == frames[chosen].claim && frames[i].claim >= CLAIM_PACKAGE;
    return chosen;
}
