#include "collector/torch/libtorch.h"

#include <string.h>

#include "collector/base/loader.h"

// More than any of the probed classes has.
enum { BLANK_WORDS = 128 };

struct libtorch libtorch;

static size_t (*count_inputs)(const void *function);
static int64_t (*count_dimensions)(const void *tensor);
static void (*set_async)(void *function);
static void (*make_list)(void *list, void *vector, void *item_type);

static const struct loader_function functions[] = {
    {"_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE", &libtorch.add_callback, false},
    {"_ZN2at14removeCallbackEm", &libtorch.remove_callback, false},
    {"_ZNK2at14RecordFunction4nameEv", &libtorch.name, false},
    {"_ZNK2at14RecordFunction7isAsyncEv", &libtorch.is_async, false},
    {"_ZN2at14RecordFunction15currentThreadIdEv", &libtorch.thread_number, false},
    {"_ZN2at15sequence_number4peekEv", &libtorch.next_sequence, false},
    {"_ZNK3c106IValue12isTensorListEv", &libtorch.is_tensor_list, false},
    {"_ZN3c1019UndefinedTensorImpl10_singletonE", &libtorch.undefined_tensor, false},
    {"_ZNK2at14RecordFunction10num_inputsEv", &count_inputs, false},
    {"_ZN2at14RecordFunction9_setAsyncEv", &set_async, false},
    {"_ZNK3c1010TensorImpl10dim_customEv", &count_dimensions, false},
    {"_ZN3c106detail8ListImplC1ESt6vectorINS_6IValueESaIS3_EENS_4Type24SingletonOrSharedTypePtrIS6_"
     "EE",
     &make_list, false},
};

static uint64_t *blank(void) {
    static uint64_t words[BLANK_WORDS];
    return memset(words, 0, sizeof words);
}

// These give 0 where they find nothing: each class has its table of methods there.
static size_t place_of(const uint64_t *words, uint64_t value) {
    for (size_t i = 1; i < BLANK_WORDS; i++)
        if (words[i] == value)
            return i;
    return 0;
}

// The low half of each word stays 0, which makes the name a string and not a schema to look into.
static size_t find_inputs(void) {
    uint64_t *function = blank();
    for (uint64_t i = 0; i < BLANK_WORDS; i++)
        function[i] = i << 32;
    size_t count_word = place_of(function, count_inputs(function));
    return count_word ? count_word - 1 : 0;
}

static size_t find_async(void) {
    uint64_t *function = blank();
    set_async(function);
    return place_of(function, true);
}

// Upwards, so as to stop short of the flags that would make the tensor call into Python.
static size_t find_sizes(void) {
    enum { LAST_WORD = 12, DIMENSIONS = 3 };
    for (size_t i = 1; i <= LAST_WORD; i++) {
        uint64_t *tensor = blank();
        tensor[i] = DIMENSIONS;
        if (count_dimensions(tensor) == DIMENSIONS)
            return i;
    }
    return 0;
}

static size_t find_items(void) {
    enum { MARK = 0x1000 };
    uint64_t *list = blank(), vector[3] = {MARK, MARK, MARK}, no_type[4] = {0};
    make_list(list, vector, no_type);
    return place_of(list, MARK);
}

// The undefined tensor has the fields of one that was only constructed, and refuses to give
// strides.
static bool tensor_fields_are_right(void) {
    const struct tensor_fields *fields = libtorch_tensor(libtorch.undefined_tensor);
    return fields->dimensions == 1 && fields->sizes[0] == 0 &&
           fields->sizes[INLINE_DIMENSIONS] == 1 && fields->storage_offset == 0 &&
           fields->elements == 0 && fields->type != 0 &&
           (fields->policy_flags & (TENSOR_HAS_CUSTOM_STRIDES | TENSOR_HAS_CUSTOM_SIZES)) ==
               TENSOR_HAS_CUSTOM_STRIDES;
}

// Between the inputs and the flag lie the outputs, the forward thread and a handle; and in newer
// versions a map of keyword inputs.
static bool function_fields_are_right(void) {
    enum { WORDS_BETWEEN = 2 + 3 + 2, MAP_WORDS = 7 };
    size_t distance = libtorch.async_word - libtorch.inputs_word;
    return libtorch.inputs_word &&
           (distance == WORDS_BETWEEN || distance == WORDS_BETWEEN + MAP_WORDS);
}

bool libtorch_find(void) {
    struct loaded_object library;
    void *handle = loader_find_name("libtorch_cpu.", &library) ? loader_keep(&library) : NULL;
    if (!handle || loader_fill(handle, functions, sizeof functions / sizeof *functions))
        return false;
    libtorch.inputs_word = find_inputs();
    libtorch.async_word = find_async();
    libtorch.sizes_word = find_sizes();
    libtorch.items_word = find_items();
    return function_fields_are_right() && libtorch.items_word && libtorch.sizes_word &&
           tensor_fields_are_right();
}
