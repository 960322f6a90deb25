// What the adapter calls and reads in PyTorch's C++ libraries. Fields that have no exported
// accessor are found by letting exported functions work on blank objects. Any thread, once found.
#ifndef GPUSHIM_COLLECTOR_TORCH_LIBTORCH_H
#define GPUSHIM_COLLECTOR_TORCH_LIBTORCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct record_function;
struct tensor_impl;

// at::ObserverContext, which is only a virtual destructor.
struct observer_context {
    const struct observer_methods {
        void (*destroy)(struct observer_context *), (*delete)(struct observer_context *);
    } * methods;
};

// at::RecordScope.
enum { TORCH_OPERATOR = 0, TORCH_NODE = 1, TORCH_LABEL = 7, TORCH_SCOPES = 10 };

// at::RecordFunctionCallback. `start` returns a unique_ptr, through its first argument.
struct torch_callback {
    struct observer_context **(*start)(struct observer_context **, const struct record_function *);
    void (*end)(const struct record_function *, struct observer_context *);
    double sampling_probability;
    bool scopes[TORCH_SCOPES];
    bool needs_inputs, needs_outputs, needs_ids;
};

// c10::IValue, and a c10::ArrayRef of them.
enum { VALUE_TENSOR = 1 };
struct torch_value {
    const void *payload;
    uint32_t tag;
};
struct torch_values {
    const struct torch_value *items;
    size_t count;
};

// The end of c10::TensorImpl, from its sizes on.
enum {
    INLINE_DIMENSIONS = 5,
    TENSOR_HAS_CUSTOM_STRIDES = 1 << 2,
    TENSOR_HAS_CUSTOM_SIZES = 1 << 3
};
struct tensor_fields {
    size_t dimensions;
    union {
        const int64_t *far_sizes;
        int64_t sizes[2 * INLINE_DIMENSIONS]; // and then the strides
    };
    int64_t storage_offset, elements;
    uint16_t type;
    uint8_t device[3], layout_flags, policy_flags;
};

extern struct libtorch {
    uint64_t (*add_callback)(struct torch_callback);
    void (*remove_callback)(uint64_t handle);
    const char *(*name)(const struct record_function *);
    bool (*is_async)(const struct record_function *);
    uint64_t (*thread_number)(void);
    uint64_t (*next_sequence)(void);
    bool (*is_tensor_list)(const struct torch_value *);
    const struct tensor_impl *undefined_tensor;
    size_t inputs_word, async_word, sizes_word, items_word;
} libtorch __attribute__((visibility("hidden")));

// False if something is missing, or is not as expected.
bool libtorch_find(void);

// Only while the function starts.
static inline struct torch_values libtorch_inputs(const struct record_function *function) {
    return *(const struct torch_values *)((const uint64_t *)function + libtorch.inputs_word);
}

// Negative for none.
static inline int64_t libtorch_sequence(const struct record_function *function) {
    return ((const int64_t *)function)[libtorch.inputs_word - 1];
}

// The thread_number of the thread that made a node.
static inline uint64_t libtorch_forward_thread(const struct record_function *function) {
    return ((const uint64_t *)function)[libtorch.async_word - 2];
}

static inline const struct tensor_fields *libtorch_tensor(const struct tensor_impl *tensor) {
    return (const struct tensor_fields *)((const uint64_t *)tensor + libtorch.sizes_word);
}

static inline struct torch_values libtorch_items(const struct torch_value *list) {
    const struct torch_value *const *vector =
        (const struct torch_value *const *)list->payload + libtorch.items_word;
    return (struct torch_values){vector[0], (size_t)(vector[1] - vector[0])};
}

#endif
