#include "trace/model/tensor_types.h"

#include <string.h>

#define TYPE(ours, theirs) \
    { ours, theirs, sizeof(theirs) - 1 }

// Compilers differ in their words for a type; the first is GCC's.
static const struct {
    const char *ours, *theirs;
    size_t their_size;
} types[] = {
    TYPE("float32", "float"),
    TYPE("float64", "double"),
    TYPE("float16", "c10::Half"),
    TYPE("bfloat16", "c10::BFloat16"),
    TYPE("int64", "long int"),
    TYPE("int32", "int"),
    TYPE("int16", "short int"),
    TYPE("int8", "signed char"),
    TYPE("uint8", "unsigned char"),
    TYPE("complex64", "c10::complex<float>"),
    TYPE("complex128", "c10::complex<double>"),
    TYPE("float8_e4m3fn", "c10::Float8_e4m3fn"),
    TYPE("float8_e5m2", "c10::Float8_e5m2"),
    TYPE("bool", "bool"),
    TYPE("int64", "long"),
    TYPE("int64", "long long"),
    TYPE("int64", "__int64"),
    TYPE("int16", "short"),
};

const char *tensor_type_from_torch(struct text theirs) {
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].their_size == theirs.size &&
            !memcmp(types[i].theirs, theirs.data, theirs.size))
            return types[i].ours;
    return NULL;
}

const char *tensor_type_for_torch(struct text ours) {
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (text_is(ours, types[i].ours))
            return types[i].theirs;
    return NULL;
}

static const struct element_type elements[] = {
    {"Float", "float32", 4},
    {"BFloat16", "bfloat16", 2},
    {"Half", "float16", 2},
    {"Double", "float64", 8},
    {"Long", "int64", 8},
    {"Int", "int32", 4},
    {"Short", "int16", 2},
    {"Char", "int8", 1},
    {"Byte", "uint8", 1},
    {"Bool", "bool", 1},
    {"Float8_e4m3fn", "float8_e4m3fn", 1},
    {"Float8_e5m2", "float8_e5m2", 1},
    {"ComplexFloat", "complex64", 8},
    {"ComplexDouble", "complex128", 16},
};

static struct element_type element_type_of(struct text name, bool is_ours) {
    for (size_t i = 0; i < COUNT_OF(elements); i++)
        if (text_is(name, is_ours ? elements[i].ours : elements[i].theirs))
            return elements[i];
    return (struct element_type){0};
}

struct element_type element_type_of_theirs(struct text name) {
    return element_type_of(name, false);
}

struct element_type element_type_of_ours(struct text name) {
    return element_type_of(name, true);
}
