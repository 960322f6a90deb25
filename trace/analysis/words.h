// Numbers and enum values as people read them. Any thread.
#ifndef GPUSHIM_ANALYSIS_WORDS_H
#define GPUSHIM_ANALYSIS_WORDS_H

#include "trace/model/failure.h"
#include "trace/model/number.h"

// Returned by value, so that several can be arguments of one printf. Unknown numbers give "-".
struct words {
    char text[64];
};

struct words words_count(uint64_t count);                     // 12,345
struct words words_counted(uint64_t count, const char *noun); // 1 step, 2 steps
struct words words_time(uint64_t time_ns);                    // 1.23 ms
struct words words_date(uint64_t wall_ns);                    // 2025-01-31 09:30:00 UTC
struct words words_bytes(uint64_t bytes);                     // 1.50 GiB
struct words words_share(uint64_t part, uint64_t whole);      // 12.3%
struct words words_maybe(struct words (*say)(uint64_t), struct maybe number);

// Put together from the parts that are known. Zeroed, it is empty; what does not fit is left out.
struct sentence {
    char text[1024];
};

PRINTF_LIKE(2) void sentence_add(struct sentence *sentence, const char *format, ...);

struct meaning {
    const char *key, *what;
};

// Values from a later version get a general name.
struct meaning words_loss(unsigned cause);
const char *words_window_cause(unsigned cause);
const char *words_stage(unsigned stage); // NULL for STAGE_NONE
const char *words_phase(unsigned phase); // NULL for none
struct meaning words_step_source(unsigned source);
const char *words_transfer(unsigned direction, unsigned flags); // as torch.profiler names it
const char *words_notice_level(unsigned level);

// With its direction, this decides a transfer's name.
enum { PINNINGS = 3 };
unsigned pinning_of(unsigned flags);

#endif
