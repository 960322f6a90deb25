// Numbers that a trace may not hold, and arithmetic that no input can overflow. Any thread.
#ifndef GPUSHIM_MODEL_NUMBER_H
#define GPUSHIM_MODEL_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

#define SECOND_NS UINT64_C(1000000000)
#define FOREVER UINT64_MAX

// Zeroed, it is unknown.
struct maybe {
    bool known;
    uint64_t value;
};

static inline struct maybe known(uint64_t value) {
    return (struct maybe){true, value};
}

static inline struct maybe known_if(bool condition, uint64_t value) {
    return (struct maybe){condition, condition ? value : 0};
}

static inline uint64_t lesser(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t greater(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static inline int order_of(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

static inline uint64_t capped_sum(uint64_t a, uint64_t b) {
    return a + b < a ? UINT64_MAX : a + b;
}

static inline void capped_add(uint64_t *sum, uint64_t amount) {
    *sum = capped_sum(*sum, amount);
}

static inline uint64_t floored_difference(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}

static inline bool maybe_equal(struct maybe a, struct maybe b) {
    return a.known == b.known && a.value == b.value;
}

static inline struct maybe maybe_greater(struct maybe a, struct maybe b) {
    return (struct maybe){a.known || b.known, greater(a.value, b.value)};
}

#endif
