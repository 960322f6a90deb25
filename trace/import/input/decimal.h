// Numbers as JSON spells them, read exactly, with no floating point. Any thread.
#ifndef GPUSHIM_IMPORT_INPUT_DECIMAL_H
#define GPUSHIM_IMPORT_INPUT_DECIMAL_H

#include "trace/model/text.h"

struct decimal {
    bool known, negative;
    uint64_t magnitude;
};

// The number times 10 to the `places`, to the nearest whole. Unknown if it is none, or too large.
struct decimal decimal_of(struct text text, int places);

#endif
