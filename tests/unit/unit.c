#include "tests/unit/unit.h"

#include <stdio.h>
#include <string.h>

int unit_main(int argc, char **argv, const struct CMUnitTest *cases, size_t count) {
    if (argc < 2)
        return _cmocka_run_group_tests(argv[0], cases, count, NULL, NULL) != 0;
    if (strcmp(argv[1], "--list") == 0) {
        for (size_t i = 0; i < count; i++)
            puts(cases[i].name);
        return 0;
    }
    for (size_t i = 0; i < count; i++)
        if (strcmp(argv[1], cases[i].name) == 0)
            return _cmocka_run_group_tests(argv[0], &cases[i], 1, NULL, NULL) != 0;
    fprintf(stderr, "%s: no case is named %s\n", argv[0], argv[1]);
    return 2;
}

// SplitMix64, so that a seed means the same with every C library.
uint64_t random_next(uint64_t *seed) {
    uint64_t value = *seed += UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

uint64_t random_below(uint64_t *seed, uint64_t limit) {
    return random_next(seed) % limit;
}

void random_string(uint64_t *seed, const char *alphabet, char *out, size_t capacity) {
    size_t length = random_below(seed, capacity);
    for (size_t i = 0; i < length; i++)
        out[i] = alphabet[random_below(seed, strlen(alphabet))];
    out[length] = '\0';
}
