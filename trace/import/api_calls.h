// What a CUDA or HIP function does, told from its name. Any thread.
#ifndef GPUSHIM_IMPORT_API_CALLS_H
#define GPUSHIM_IMPORT_API_CALLS_H

#include "trace/model/text.h"

struct api_call {
    uint8_t category, flags; // as in a `call` record
};

// Without the endings of versions and per-thread streams, as in "_v7000" and "_ptsz".
struct text api_call_name(struct text name);
struct api_call api_call_of(struct text name);

// Whether it is spelled like a function of CUDA or HIP.
bool api_call_is_named(struct text name);

#endif
