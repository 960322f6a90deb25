#include "trace/analysis/diff/kernel_identity.h"

#include <ctype.h>
#include <string.h>

enum { HASH_LEAST_DIGITS = 8, ADDRESS_LEAST_DIGITS = 6 };

// NVIDIA's demangler and GNU's, and the suffixes of ROCm's kernels. None grows.
static const struct {
    const char *spelling, *as;
} variants[] = {{" ", ""},           {"(anonymous namespace)", "?"},
                {"<unnamed>", "?"},  {"(bool)0", "false"},
                {"(bool)1", "true"}, {"[clone .kd]", ""},
                {".kd", ""}};

static bool has_at(struct text name, size_t at, const char *part) {
    return strlen(part) <= name.size - at && memcmp(name.data + at, part, strlen(part)) == 0;
}

static bool is_alphanumeric(struct text name, size_t at) {
    return at < name.size && isalnum((unsigned char)name.data[at]);
}

static size_t digits_at(struct text name, size_t at, int (*is_digit)(int)) {
    size_t end = at;
    while (end < name.size && is_digit((unsigned char)name.data[end]))
        end++;
    return end - at;
}

// The length of the word at `at` if it is one that changes by itself, or else 0. A long decimal
// number is a hash only inside an identifier. Inductor numbers its kernels through the whole graph.
static size_t arbitrary_at(struct text name, size_t at) {
    if (!at || is_alphanumeric(name, at - 1))
        return 0;
    size_t prefix = has_at(name, at, "0x") ? 2 : 0;
    size_t hex = digits_at(name, at + prefix, isxdigit), decimal = digits_at(name, at, isdigit);
    bool joined = name.data[at - 1] == '_' || name.data[at - 1] == '.';
    bool hash = hex >= HASH_LEAST_DIGITS && (joined || decimal < hex);
    bool serial = joined && at + decimal == name.size && has_at(name, 0, "triton_");
    if (is_alphanumeric(name, at + prefix + hex))
        return 0;
    return hash || serial || (prefix && hex >= ADDRESS_LEAST_DIGITS) ? prefix + hex : 0;
}

// What stands for the bytes at `at`, or NULL; `length` gets how many they are.
static const char *replacement_at(struct text name, size_t at, size_t *length) {
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        *length = strlen(variants[i].spelling);
        if (has_at(name, at, variants[i].spelling))
            return variants[i].as;
    }
    *length = strlen("(int)");
    if (has_at(name, at, "(int)") && digits_at(name, at + *length, isdigit))
        return "";
    *length = arbitrary_at(name, at);
    return *length ? "#" : NULL;
}

struct text kernel_identity(struct text demangled) {
    char *identity = heap_zeroed((size_t)demangled.size + 1, 1), *end = identity;
    for (size_t at = has_at(demangled, 0, "void ") ? strlen("void ") : 0; at < demangled.size;) {
        size_t length;
        const char *replacement = replacement_at(demangled, at, &length);
        if (replacement)
            end = stpcpy(end, replacement);
        else
            *end++ = demangled.data[at];
        at += replacement ? length : 1;
    }
    return (struct text){identity, (uint32_t)(end - identity)};
}
