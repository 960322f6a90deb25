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
