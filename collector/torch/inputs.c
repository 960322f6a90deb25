#include "collector/torch/inputs.h"

#include <string.h>

#include "collector/names.h"
#include "collector/stacks/mix.h"
#include "collector/state.h"

// An eighth of the name table, so that a job whose shapes keep changing leaves room for the rest.
enum { DETAILS_LIMIT = NAMES_LIMIT / 8, DETAILS_LIMIT_BYTES = 3 << 20 };
enum { BUCKETS = 4 * DETAILS_LIMIT, LIST_LIMIT = 32, TEXT_BYTES = 8192, TEXTS = 64 };

// c10::ScalarType, by Python's names.
// clang-format off
static const char *const type_names[] = {
    "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64", "complex32",
    "complex64", "complex128", "bool", "qint8", "quint8", "qint32", "bfloat16", "quint4x2",
    "quint2x4", "bits1x8", "bits2x4", "bits4x2", "bits8", "bits16", "float8_e5m2", "float8_e4m3fn",
    "float8_e5m2fnuz", "float8_e4m3fnuz", "uint16", "uint32", "uint64", "uint1", "uint2", "uint3",
    "uint4", "uint5", "uint6", "uint7", "int1", "int2", "int3", "int4", "int5", "int6", "int7",
    "float8_e8m0fnu", "float4_e2m1fn_x2", "bcomplex32", "float8_e5m3fnu"
};
// clang-format on

// A hash, with an id in place of its low bits. Untouched, and so free, until a job has shapes.
static _Atomic uint64_t buckets[BUCKETS];
static atomic_size_t details_made, bytes_used;

// NULL for anything but a tensor that is defined.
static const struct tensor_fields *tensor_of(const struct torch_value *value) {
    bool is_tensor = value->tag == VALUE_TENSOR && value->payload != libtorch.undefined_tensor;
    return is_tensor ? libtorch_tensor(value->payload) : NULL;
}

// NULL for nested and symbolic tensors: asking those may throw, or call Python.
static const int64_t *sizes_of(const struct tensor_fields *tensor) {
    if (tensor->policy_flags & TENSOR_HAS_CUSTOM_SIZES)
        return NULL;
    return tensor->dimensions <= INLINE_DIMENSIONS ? tensor->sizes : tensor->far_sizes;
}

// None for anything but a list of tensors. The tag of lists differs by version, and is learned.
static struct torch_values tensors_in(const struct torch_value *value) {
    static _Atomic uint32_t list_tag;
    uint32_t known = atomic_load_explicit(&list_tag, memory_order_relaxed);
    bool may_be = !known || (value->tag == known && libtorch_items(value).count &&
                             libtorch_items(value).items->tag == VALUE_TENSOR);
    if (!may_be || !libtorch.is_tensor_list(value))
        return (struct torch_values){0};
    if (!known)
        atomic_store_explicit(&list_tag, value->tag, memory_order_relaxed);
    return libtorch_items(value);
}

static inline uint64_t mix_tensor(uint64_t hash, const struct tensor_fields *tensor) {
    if (!tensor)
        return mix(hash, '-');
    const int64_t *sizes = sizes_of(tensor);
    hash = mix(hash, (sizes ? tensor->dimensions + 2 : 1) << 16 | tensor->type);
    for (size_t i = 0; sizes && i < tensor->dimensions; i++)
        hash = mix(hash, (uint64_t)sizes[i]);
    return hash;
}

static uint64_t hash_of(struct torch_values inputs) {
    uint64_t hash = MIX_START;
    for (const struct torch_value *input = inputs.items; inputs.count--; input++) {
        hash = mix_tensor(hash, tensor_of(input));
        if (input->tag <= VALUE_TENSOR)
            continue;
        struct torch_values list = tensors_in(input);
        if (list.count)
            hash =
                mix(hash, (uint64_t)(list.count > LIST_LIMIT ? LIST_LIMIT + 1 : list.count) << 32);
        for (size_t i = 0; i < list.count && i < LIST_LIMIT; i++)
            hash = mix_tensor(hash, tensor_of(&list.items[i]));
    }
    return hash;
}

struct draft {
    size_t size;
    char text[TEXT_BYTES];
};

// What does not fit ends in dots.
static void add(struct draft *draft, const char *text) {
    size_t size = strlen(text);
    bool fits = draft->size + size + sizeof "..." <= sizeof draft->text;
    if (draft->size < sizeof draft->text)
        memcpy(draft->text + draft->size, fits ? text : "...", fits ? size + 1 : sizeof "...");
    draft->size = fits ? draft->size + size : sizeof draft->text;
}

// Not printf, which takes more stack than a hook may.
static void add_number(struct draft *draft, uint64_t number) {
    char digits[24] = "", *first = digits + sizeof digits - 1;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    add(draft, first);
}

static void add_type(struct draft *draft, uint16_t type) {
    const char *name = type < sizeof type_names / sizeof *type_names ? type_names[type] : NULL;
    add(draft, name ? name : "type");
    if (!name)
        add_number(draft, type);
}

static void add_tensor(struct draft *draft, const struct tensor_fields *tensor) {
    if (!tensor) {
        add(draft, "-");
        return;
    }
    const int64_t *sizes = sizes_of(tensor);
    add_type(draft, tensor->type);
    add(draft, sizes ? "[" : "[?");
    for (size_t i = 0; sizes && i < tensor->dimensions; i++) {
        add(draft, i ? ", " : "");
        add_number(draft, (uint64_t)sizes[i]);
    }
    add(draft, "]");
}

static void add_input(struct draft *draft, const struct torch_value *input) {
    struct torch_values list = tensors_in(input);
    if (!list.count) {
        add_tensor(draft, tensor_of(input));
        return;
    }
    for (size_t i = 0; i < list.count && i < LIST_LIMIT; i++) {
        add(draft, i ? ", " : "(");
        add_tensor(draft, tensor_of(&list.items[i]));
    }
    add(draft, list.count > LIST_LIMIT ? ", ...)" : ")");
}

static bool has_room(void) {
    return atomic_load(&bytes_used) < DETAILS_LIMIT_BYTES &&
           atomic_load(&details_made) < DETAILS_LIMIT;
}

__attribute__((cold)) static uint32_t make_detail(struct torch_values inputs) {
    static struct draft drafts[TEXTS];
    static slot_word drafts_taken[SLOT_WORDS(TEXTS)];
    size_t slot = has_room() ? slots_take(drafts_taken, TEXTS) : SLOT_NONE;
    if (slot == SLOT_NONE) {
        state_lose(LOSS_NAMES, 1);
        return 0;
    }
    struct draft *draft = &drafts[slot];
    draft->size = 0;
    for (size_t i = 0; i < inputs.count; i++) {
        add(draft, i ? ", " : "");
        add_input(draft, &inputs.items[i]);
    }
    uint32_t id = names_intern(draft->text, NAME_OF_LABEL);
    atomic_fetch_add(&details_made, 1);
    atomic_fetch_add(&bytes_used, draft->size);
    slots_give(drafts_taken, slot);
    return id;
}

__attribute__((noinline)) static uint32_t find_or_make(struct torch_values inputs, uint64_t hash) {
    uint64_t key = hash / NAMES_LIMIT;
    for (;; hash++) {
        _Atomic uint64_t *bucket = &buckets[hash % BUCKETS];
        uint64_t entry = atomic_load_explicit(bucket, memory_order_acquire);
        if (entry && entry / NAMES_LIMIT == key)
            return entry % NAMES_LIMIT;
        if (entry)
            continue;
        // The loser of a race for the bucket finds the next one the next time.
        uint32_t id = make_detail(inputs);
        if (id)
            atomic_compare_exchange_strong(bucket, &entry, key * NAMES_LIMIT + id);
        return id;
    }
}

uint32_t inputs_describe(struct work *work, struct torch_values inputs) {
    if (!inputs.count)
        return 0;
    uint64_t hash = hash_of(inputs);
    uint32_t id = memos_recall(work->names, THREAD_MEMO_SETS, hash);
    return id ? id : memos_keep(work->names, THREAD_MEMO_SETS, hash, find_or_make(inputs, hash));
}
