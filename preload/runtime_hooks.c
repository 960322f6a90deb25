// Makes the hooks from the table.
#include "preload/runtime_hooks.h"

#include <cuda_profiler_api.h>
#include <cuda_runtime_api.h>
#include <string.h>

#include "preload/effects.h"
#include "preload/runtime_table.h"

// What nvcc turns <<<>>> into. It is declared only to nvcc.
// NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*)
cudaError_t __cudaLaunchKernel(cudaKernel_t, dim3, dim3, void **, size_t, cudaStream_t);

static uint64_t array_bytes(const struct cudaChannelFormatDesc *format, size_t width, size_t height,
                            size_t depth, unsigned levels, unsigned flags) {
    unsigned element_bytes = (unsigned)(format->x + format->y + format->z + format->w) / 8;
    CUDA_ARRAY3D_DESCRIPTOR array = {width,         height, depth, CU_AD_FORMAT_UNSIGNED_INT8,
                                     element_bytes, flags};
    return sizes_of_array(&array, levels);
}

#define INDEX(name, ...) INDEX_##name,
#define INDEXES(twin, name, ...) INDEX_##name, INDEX_##name##twin,
enum { RUNTIME_TABLE(INDEX, INDEXES) INDEX_COUNT };
_Static_assert((int)INDEX_COUNT <= (int)RUNTIME_HOOKS_LIMIT, "each hook has a target");

// A call is recorded under the name that the program's source has; <<<>>> is cudaLaunchKernel.
#define SOURCE_NAME(name) (&#name[INDEX_##name == INDEX___cudaLaunchKernel ? sizeof "__" - 1 : 0])
#define HOOK(symbol, null_stream, name, category, parameters, arguments, before, after)            \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), cudaError_t parameters), #name); \
    FOR_LAUNCHES(category, HOT) EXPORTED cudaError_t export_##symbol parameters __asm__(#symbol);  \
    cudaError_t export_##symbol parameters {                                                       \
        static struct api api = {SOURCE_NAME(name), CALL_##category, PASSAGE_FREE, 0};             \
        __typeof__(name) *real =                                                                   \
            runtime_hooks_shortcut(INDEX_##symbol, __builtin_return_address(0));                   \
        if (CALL_##category == CALL_LAUNCH && LIKELY(real) && quick_launch_needs_no_name())        \
            return real arguments;                                                                 \
        struct runtime_target target = runtime_hooks_target(                                       \
            INDEX_##symbol, #symbol, RUNTIME_LIBRARY, __builtin_return_address(0));                \
        real = target.function;                                                                    \
        if (!real)                                                                                 \
            return cudaErrorInitializationError;                                                   \
        if (CALL_##category == CALL_LAUNCH && quick_launch_needs_no_name())                        \
            return real arguments;                                                                 \
        __attribute__((unused)) const bool quick = false;                                          \
        struct call call;                                                                          \
        if (!call_lend(&call, &api, CALL_FRAME))                                                   \
            return real arguments;                                                                 \
        __attribute__((unused)) CUstream usual = null_stream;                                      \
        if (CALL_##category == CALL_ALLOCATE || CALL_##category == CALL_FREE)                      \
            call.thread->runtime_caller = __builtin_return_address(0);                             \
        before;                                                                                    \
        cudaError_t status = real arguments;                                                       \
        if (!call_take_back(&call, (int)status))                                                   \
            return status;                                                                         \
        if (status == cudaSuccess && target.is_runtime) {                                          \
            after;                                                                                 \
        } else if (CALL_##category == CALL_ALLOCATE && status == cudaErrorMemoryAllocation &&      \
                   target.is_runtime) {                                                            \
            allocations_fail(SITE, call.amount, DEVICE_FOR(#name));                                \
        }                                                                                          \
        call_leave(&call);                                                                         \
        return status;                                                                             \
    }
#define ONE(name, ...) HOOK(name, CU_STREAM_LEGACY, name, __VA_ARGS__)
#define TWO(twin, name, ...) \
    ONE(name, __VA_ARGS__) HOOK(name##twin, CU_STREAM_PER_THREAD, name, __VA_ARGS__)
RUNTIME_TABLE(ONE, TWO)

bool runtime_hooks_has(const char *symbol) {
#define SYMBOL(name, ...) #name,
#define SYMBOLS(twin, name, ...) #name, #name #twin,
    static const char *const symbols[] = {RUNTIME_TABLE(SYMBOL, SYMBOLS)};
    for (size_t i = 0; i < INDEX_COUNT; i++)
        if (!strcmp(symbols[i], symbol))
            return true;
    return false;
}
