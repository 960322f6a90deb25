// Chrome, torch.profiler and our own JSON, through the command.
#include "tests/fuzz/fuzz.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct stretch {
    size_t from, to;
};

// The first value from some place on that is a number, a string or a word. Empty if there is none.
static struct stretch some_value(const uint8_t *data, size_t size) {
    size_t from = fuzz_below(size);
    while (from < size && data[from++] != ':')
        continue;
    while (from < size && (isspace(data[from]) || data[from] == '['))
        from++;
    size_t to = from;
    bool quoted = false;
    for (; to < size && (quoted || !strchr(",{}]", data[to])); to++)
        quoted ^= data[to] == '"';
    return (struct stretch){from, to};
}

// Most changes of bytes only end the JSON early, so most mutations here change a whole value.
size_t fuzz_mutate(uint8_t *data, size_t size, size_t room) {
    static const char *const odd[] = {"null", "true", "[]",    "{}",     "\"\"",
                                      "-0.5", "1e19", "1e999", "1e-999", "[[1,2],[]]"};
    size_t way = fuzz_below(8);
    if (!size || !fuzz_below(16))
        return LLVMFuzzerMutate(data, size, room);
    struct stretch old = some_value(data, size), from = way < 2 ? some_value(data, size) : old;
    char value[256] = "";
    size_t length = lesser(from.to - from.from, sizeof value - 1);
    memcpy(value, data + from.from, length);
    if (way == 2) {
        length = (size_t)sprintf(value, "%s", odd[fuzz_below(COUNT_OF(odd))]);
    } else if (way > 2 && value[0] == '"' && length > 2) {
        length = 1 + LLVMFuzzerMutate((uint8_t *)value + 1, length - 2, sizeof value - 2);
        value[length++] = '"';
    } else if (way > 2) {
        uint64_t number = fuzz_number(strtoull(value, NULL, 10));
        length = (size_t)sprintf(value, fuzz_below(2) ? "%" PRIu64 : "%" PRId64, number);
    }
    return fuzz_replace(data, size, room, old.from, old.to, value, length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_commands(data, size);
    return 0;
}
