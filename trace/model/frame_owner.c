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

static enum claim native_claim(const struct frame *frame, bool under_python) {
    if (matches(frame->object, cuda_objects) || matches(frame->function, cuda_functions))
        return CLAIM_CUDA;
    bool installed = matches(frame->object, installed_objects) ||
                     matches(frame->object, packages) || matches(frame->file, installed_sources) ||
                     (frame->object.data && strstr(frame->object.data, "/lib-dynload/"));
    return installed || (under_python && !frame->file.data) ? CLAIM_LIBRARY : CLAIM_OWN;
}

static bool is_launch_stub(const struct frame *frame) {
    return frame->function.data && strstr(frame->function.data, "__device_stub_");
}

// A static runtime is part of the job's program, and its inner functions may have no names. So all
// that a CUDA function has called in the same object counts as CUDA's too.
size_t frame_owner_choose(const struct frame_table *table, const struct frame *frames,
                          size_t count) {
    enum claim best = CLAIM_MARK, claim = CLAIM_MARK;
    size_t chosen = count - 1;
    bool under_python = false;
    for (size_t i = 0; i < count; i++) {
        const struct frame *frame = &frames[i];
        under_python |= frame->language == FRAME_PYTHON;
        if (frame->language != FRAME_NATIVE)
            claim = frame->language == FRAME_PYTHON ? python_claim(table, frame->file) : CLAIM_MARK;
        else if (i + 1 < count && is_launch_stub(frame + 1))
            claim = CLAIM_CUDA; // nvcc's host function with the kernel's name
        else if (claim != CLAIM_CUDA || frame->file.data ||
                 frame->object.data != frames[i - 1].object.data)
            claim = native_claim(frame, under_python);
        if (claim >= best) {
            best = claim;
            chosen = i;
        }
    }
    return chosen;
}
