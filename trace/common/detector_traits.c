#include "trace/common/detector_traits.h"

#include "trace/common/detector.h"
#include "trace/common/glob.h"
#include "trace/common/scan.h"

#include <string.h>

// What tells kernels apart stands early in their names, and some names run to many kilobytes.
enum { READ_LIMIT_BYTES = 1024, LABEL_LIMIT_BYTES = 128 };

// A kernel has the traits of each row of which it has `word`, and `also` if given, but not
// `unless`. Names may be mangled or not, and are compared in lower case.
static const struct clue {
    unsigned traits;
    const char *word, *also, *unless;
} clues[] = {
    // Clipping, unscaling, zeroing and copying use multi_tensor_apply too, with other functors.
    {TRAIT_UPDATE, "multi_tensor_apply", "pointwiseop", NULL},
    {TRAIT_UPDATE, "binaryoplistalpha", "plus", NULL},
    {TRAIT_UPDATE, "binaryoplistalpha", "minus", NULL},
    {TRAIT_UPDATE, "addcdiv", NULL, NULL},
    {TRAIT_UPDATE, "triton_for_fused", NULL, NULL},
    {TRAIT_UPDATE, "amp_update_scale", NULL, NULL}, // it runs even when the update is skipped
    {TRAIT_UPDATE, "adam", NULL, "hadamard"},
    {TRAIT_UPDATE, "sgd", NULL, NULL},
    {TRAIT_UPDATE, "adagrad", NULL, "split_embedding"},
    {TRAIT_UPDATE, "rmsprop", NULL, NULL},
    {TRAIT_UPDATE, "novograd", NULL, NULL},
    {TRAIT_UPDATE, "lambstage", NULL, NULL},
    {TRAIT_UPDATE, "lamb_cuda_kernel", NULL, NULL},
    {TRAIT_UPDATE, "lionfunctor", NULL, NULL},
    {TRAIT_UPDATE, "optimizer", NULL, NULL},

    {TRAIT_BACKWARD, "backward", NULL, NULL},
    {TRAIT_BACKWARD, "bwd", NULL, NULL},
    {TRAIT_BACKWARD, "wgrad", NULL, NULL}, // not dgrad, which also runs transposed convolutions
    {TRAIT_BACKWARD, "bprop", NULL, NULL},
    {TRAIT_BACKWARD, "layer_norm_grad", NULL, NULL},

    {TRAIT_MODEL, "gemm", NULL, NULL},
    {TRAIT_MODEL, "gemv", NULL, NULL},
    {TRAIT_MODEL, "matmul", NULL, NULL},
    {TRAIT_MODEL, "nvjet", NULL, NULL},
    {TRAIT_MODEL, "cutlass", NULL, NULL},
    {TRAIT_MODEL, "xmma", NULL, NULL},
    {TRAIT_MODEL, "cijk_", NULL, NULL},
    {TRAIT_MODEL, "triton_tem_", NULL, NULL},
    {TRAIT_MODEL, "conv", NULL, "conver"},
    {TRAIT_MODEL, "winograd", NULL, NULL},
    {TRAIT_MODEL | TRAIT_ATTENTION, "attention", NULL, "triton_p"},
    {TRAIT_MODEL | TRAIT_ATTENTION, "attn", NULL, NULL},
    {TRAIT_MODEL | TRAIT_ATTENTION, "fmha", NULL, NULL},
    {TRAIT_MODEL | TRAIT_ATTENTION, "sdpa", NULL, NULL},
    {TRAIT_MODEL | TRAIT_ATTENTION, "flash_fwd", NULL, "combine"},
    {TRAIT_MODEL | TRAIT_ATTENTION, "kvcachekernel", NULL, NULL},

    {TRAIT_SAMPLING, "argmax", NULL, NULL},
    {TRAIT_SAMPLING, "multinomial", NULL, NULL},
    {TRAIT_SAMPLING, "sampl", NULL, "upsampl"},

    {TRAIT_LIGHT, "at6native", NULL, NULL},
    {TRAIT_LIGHT, "at::native", NULL, NULL},
    {TRAIT_LIGHT, "elementwise_kernel", NULL, NULL},
    {TRAIT_LIGHT, "at_cuda_detail", NULL, NULL},
    {TRAIT_LIGHT, "multi_tensor", NULL, NULL},
    {TRAIT_LIGHT, "nccl", NULL, NULL},

    {TRAIT_FILLING, "fillfunctor", NULL, NULL},
    {TRAIT_FILLING, "distribution_elementwise", NULL, NULL},
    {TRAIT_FILLING, "copy_kernel_cuda", NULL, NULL},

    {TRAIT_SETUP, "redzone", NULL, NULL},
    {TRAIT_SETUP, "delaykernel", NULL, NULL},
    {TRAIT_SETUP, "xla", "comparison", NULL},
    {TRAIT_SETUP, "repeatbufferkernel", NULL, NULL},
};

static uint32_t hash(const char *text, size_t size, bool with_digits) {
    uint32_t value = 2166136261U;
    for (size_t i = 0; i < size; i++)
        if (with_digits || !scan_is_digit(text[i]))
            value = (value ^ (unsigned char)text[i]) * 16777619U;
    return value;
}

static void copy_lower(char *copy, size_t room, const char *text, size_t size) {
    size = size < room ? size : room - 1;
    for (size_t i = 0; i < size; i++)
        copy[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
    copy[size] = 0;
}

static unsigned rule_traits(const struct settings *settings, unsigned kind, const char *text,
                            size_t size) {
    const struct stage_rule *prefill = &settings->stage_on[STAGE_PREFILL];
    const struct stage_rule *decode = &settings->stage_on[STAGE_DECODE];
    return (prefill->kind == kind && glob_match(prefill->glob, text, size) ? TRAIT_PREFILL_RULE
                                                                           : 0) |
           (decode->kind == kind && glob_match(decode->glob, text, size) ? TRAIT_DECODE_RULE : 0);
}

struct name_traits detector_kernel_traits(const struct settings *settings, const char *name,
                                          size_t size) {
    char lower[READ_LIMIT_BYTES];
    copy_lower(lower, sizeof lower, name, size);
    unsigned traits = rule_traits(settings, STAGE_ON_KERNEL, name, size);
    for (const struct clue *clue = clues; clue < clues + sizeof clues / sizeof *clues; clue++)
        if (strstr(lower, clue->word) && (!clue->also || strstr(lower, clue->also)) &&
            !(clue->unless && strstr(lower, clue->unless)))
            traits |= clue->traits;
    if (traits & TRAIT_BACKWARD) // an update fused into a backward pass does not end it
        traits &= ~TRAIT_UPDATE;
    if (traits & TRAIT_MODEL)
        traits &= ~(TRAIT_LIGHT | TRAIT_FILLING);
    return (struct name_traits){hash(name, size, true), (uint16_t)traits};
}

// Moves past the first of the words that the text starts with.
static bool skip_one_of(const char **text, const char *const *words) {
    for (; *words; words++)
        if (**text == **words && strncmp(*text, *words, strlen(*words)) == 0) {
            *text += strlen(*words);
            return true;
        }
    return false;
}

#define SKIP(text, ...) skip_one_of(text, (const char *const[]){__VA_ARGS__, NULL})

static bool is_just_numbering(const char *text) {
    return !text[strspn(text, "0123456789 _-#:=/.,[]()")];
}

// SGLang: step[DECODE bs=32]
static unsigned sglang_traits(const char *mode) {
    if (SKIP(&mode, "idle"))
        return 0;
    if (SKIP(&mode, "extend", "mixed", "prefill", "split_prefill"))
        return TRAIT_STEP | TRAIT_PREFILL;
    return SKIP(&mode, "decode") ? TRAIT_STEP | TRAIT_DECODE : TRAIT_STEP;
}

// vLLM: execute_context_2(512)_generation_30(30), which counts requests and then tokens.
static unsigned vllm_traits(const char *rest) {
    const char *context = strstr(rest, "context_"), *generation = strstr(rest, "_generation_");
    if (!context || !generation)
        return 0;
    if (context[strlen("context_")] != '0')
        return TRAIT_STEP | TRAIT_PREFILL;
    return generation[strlen("_generation_")] != '0' ? TRAIT_STEP | TRAIT_DECODE : 0;
}

// XLA: XlaModule:#hlo_module=jit_train_step,program_id=7#
static unsigned program_traits(const char *name) {
    bool steps = strstr(name, "step") || strstr(name, "train") ||
                 (strstr(name, "update") && !strstr(name, "update_slice"));
    bool evaluates = strstr(name, "eval") || strstr(name, "val_") || strstr(name, "valid") ||
                     strstr(name, "test") || strstr(name, "init") || strstr(name, "constrain");
    return steps && !evaluates ? TRAIT_PROGRAM | TRAIT_UPDATE : TRAIT_PROGRAM;
}

// Only a whole label counts, so that Optimizer.step#SGD.step and eval_step are no steps.
static unsigned label_traits(const char *label) {
    if (SKIP(&label, "xlamodule:"))
        return program_traits(label);
    if (SKIP(&label, "xlaautotuner"))
        return TRAIT_SETUP;
    if (SKIP(&label, "execute_"))
        return vllm_traits(label);
    if (strncmp(label, "step[", strlen("step[")) == 0 && !is_just_numbering(label + strlen("step")))
        return sglang_traits(label + strlen("step["));
    unsigned stage = SKIP(&label, "prefill")  ? TRAIT_PREFILL
                     : SKIP(&label, "decode") ? TRAIT_DECODE
                                              : 0;
    if (stage || SKIP(&label, "training", "train", "profiler", "global", "time"))
        label += strspn(label, " _-./");
    bool step = SKIP(&label, "step", "iteration", "iter");
    if (!is_just_numbering(label))
        return 0;
    return stage || !step ? stage : TRAIT_STEP;
}

struct name_traits detector_range_traits(const struct settings *settings, const char *label,
                                         size_t size) {
    char lower[LABEL_LIMIT_BYTES] = "";
    copy_lower(lower, sizeof lower, label, size);
    unsigned traits = label_traits(lower) | rule_traits(settings, STAGE_ON_NVTX, label, size);
    return (struct name_traits){traits ? hash(label, size, false) : 0, (uint16_t)traits};
}
