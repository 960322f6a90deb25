#include "trace/analysis/kernel_classes.h"

#include <ctype.h>
#include <string.h>

// What tells kernels apart stands early in their names, and some names run to many kilobytes.
enum { READ_LIMIT_BYTES = 1024 };

#define MATRIX "gemm gemv matmul nvjet cutlass xmma cijk_ cudnn winograd dgrad wgrad fprop"

// The first row that fits decides: the name, in lower case, has one of `words`, and one of `also`
// if that is given.
static const struct rule {
    enum kernel_class class;
    const char *words, *also;
} rules[] = {
    {CLASS_COMMUNICATION,
     "nccl rccl nvshmem deep_ep dpsk::ep:: 4dpsk2ep cross_device_reduce allreduce all_reduce "
     "allgather all_gather reducescatter reduce_scatter alltoall all_to_all",
     NULL},

    // Triton's generated names list every fused operator, so only their prefixes are trusted.
    {CLASS_ELEMENTWISE, "triton_poi_", NULL},
    {CLASS_NORMALIZATION, "triton_per_ triton_red_", "_norm"},
    {CLASS_SOFTMAX, "triton_per_ triton_red_", "softmax"},
    {CLASS_REDUCTION, "triton_per_ triton_red_", NULL},
    {CLASS_OPTIMIZER, "triton_for_", NULL},

    {CLASS_INDEXING,
     "embedding_backward embeddingbag embedding_codegen kv_indices kvcache_ store_kvcache "
     "reshape_and_cache",
     NULL},
    {CLASS_ATTENTION, "attention attn fmha sdpa flash_fwd flash_bwd kvcachekernel", NULL},
    {CLASS_NORMALIZATION,
     "layer_norm layernorm batch_norm batchnorm group_norm groupnorm rms_norm rmsnorm "
     "bn_fw bn_bw rowwisemoments gammabeta",
     NULL},
    {CLASS_SOFTMAX, "softmax", NULL},
    {CLASS_COPY,
     "nchwtonhwc nhwctonchw catarray direct_copy copy_kernel transpose_ permute_ im2col col2im",
     NULL},
    {CLASS_REDUCTION, "pool_forward pool_backward avg_pool average_pool adaptivemaxpool pooling",
     NULL},

    {CLASS_MATRIX,
     "splitkreduce reducesplitk split_k_kernel reduce_wgrad offsetskernel epilogue::impl "
     "8epilogue4impl winograd_nonfused generatewinograd",
     NULL},
    {CLASS_MATRIX_PLAIN, "simt ffma", MATRIX},
    {CLASS_MATRIX_TENSOR, "nvjet deep_gemm marlin", NULL},
    {CLASS_MATRIX_TENSOR,
     "tensorop wmma gmma hmma imma dmma tensor16x8 tensor8x8 warpgroupsize tf32 s884 h884 "
     "s1688 h1688 s16816 h16816 i8816 i16832 d884 _mi16x _mi32x",
     MATRIX},
    {CLASS_MATRIX_PLAIN,
     "sgemm dgemm cgemm zgemm scudnn gemv gemmsn gemmk1 grad_alg dgrad_engine conv_depthwise",
     NULL},
    {CLASS_ELEMENTWISE, "fbgemm", "fp8 quantize elementwise"},
    {CLASS_INDEXING, "fbgemm", NULL},
    {CLASS_MATRIX,
     "gemm matmul cutlass xmma cijk_ triton_tem_ winograd convolve convolution conv1d conv2d "
     "conv3d "
     "fused_moe",
     NULL},

    {CLASS_REDUCTION, "lpnorm", NULL},
    {CLASS_ELEMENTWISE, "hadamard rotary", NULL},
    {CLASS_OPTIMIZER, "multi_tensor_apply adam sgd adagrad rmsprop optimizer", NULL},
    {CLASS_RANDOM, "distribution_ dropout curand randperm multinomial sampling", NULL},
    {CLASS_SORT, "sort topk", NULL},
    {CLASS_FFT, "fft", NULL},
    {CLASS_INDEXING,
     "index_elementwise indexselect indexfunc indexing_ index_kernel indices gather scatter "
     "embedding",
     NULL},
    {CLASS_REDUCTION, "reduce scan nll_loss nllcriterion", NULL},
    {CLASS_ELEMENTWISE, "elementwise pointwise act_and_mul quantize axpy scal_kernel scalepacked",
     NULL},
    {CLASS_ELEMENTWISE, "loop_", "_fusion"},
};

// A name in lower case. Its pairs of neighbouring letters rule out most words without a search.
struct lowered {
    char text[READ_LIMIT_BYTES];
    size_t size;
    uint32_t pairs[32];
};

static void lower_case(struct text name, struct lowered *lower) {
    lower->size = lesser(name.size, READ_LIMIT_BYTES);
    memset(lower->pairs, 0, sizeof lower->pairs);
    for (size_t i = 0; i < lower->size; i++)
        lower->text[i] = (char)tolower((unsigned char)name.data[i]);
    for (size_t i = 1; i < lower->size; i++)
        lower->pairs[lower->text[i - 1] & 31] |= UINT32_C(1) << (lower->text[i] & 31);
}

static bool has_word(const struct lowered *name, const char *word, size_t length) {
    for (size_t i = 1; i < length; i++)
        if (!(name->pairs[word[i - 1] & 31] >> (word[i] & 31) & 1))
            return false;
    return memmem(name->text, name->size, word, length);
}

static bool has_one_of(const struct lowered *name, const char *words) {
    for (size_t length; *words; words += length + (words[length] == ' ')) {
        length = (size_t)(strchrnul(words, ' ') - words);
        if (has_word(name, words, length))
            return true;
    }
    return false;
}

bool name_has_one_of(struct text name, const char *words) {
    struct lowered lower;
    lower_case(name, &lower);
    return has_one_of(&lower, words);
}

enum kernel_class kernel_class_of(struct text name) {
    struct lowered lower;
    lower_case(name, &lower);
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        if (has_one_of(&lower, rule->words) && (!rule->also || has_one_of(&lower, rule->also)))
            return rule->class;
    return CLASS_OTHER;
}

bool kernel_communicates(struct text name) {
    return name_has_one_of(name, rules[0].words);
}

const char *kernel_class_word(enum kernel_class class) {
    static const char *const words[CLASS_LIMIT] = {
        [CLASS_OTHER] = "other",
        [CLASS_COMMUNICATION] = "communication",
        [CLASS_MATRIX_TENSOR] = "matrix, tensor cores",
        [CLASS_MATRIX_PLAIN] = "matrix, no tensor cores",
        [CLASS_MATRIX] = "matrix",
        [CLASS_ATTENTION] = "attention",
        [CLASS_NORMALIZATION] = "normalization",
        [CLASS_SOFTMAX] = "softmax",
        [CLASS_REDUCTION] = "reduction",
        [CLASS_ELEMENTWISE] = "elementwise",
        [CLASS_INDEXING] = "indexing",
        [CLASS_COPY] = "copy",
        [CLASS_OPTIMIZER] = "optimizer",
        [CLASS_RANDOM] = "random",
        [CLASS_SORT] = "sort",
        [CLASS_FFT] = "fft",
    };
    return words[class];
}
