// What the unit tests share: cmocka, a main that can list its cases and run one, and seeded
// random numbers. Any thread, each with its own seed.
#ifndef GPUSHIM_TESTS_UNIT_H
#define GPUSHIM_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

// UNIT_MAIN(cmocka_unit_test(a), cmocka_unit_test(b)). The program takes --list or a case's name.
#define UNIT_MAIN(...)                                          \
    int main(int argc, char **argv) {                           \
        static const struct CMUnitTest cases[] = {__VA_ARGS__}; \
        return unit_main(argc, argv, cases, COUNT_OF(cases));   \
    }

int unit_main(int argc, char **argv, const struct CMUnitTest *cases, size_t count);

uint64_t random_next(uint64_t *seed);
uint64_t random_below(uint64_t *seed, uint64_t limit);

// Fills `out` with fewer than `capacity` characters of the alphabet, and a NUL.
void random_string(uint64_t *seed, const char *alphabet, char *out, size_t capacity);

#endif
