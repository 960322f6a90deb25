// CUPTI for the benchmark's libraries, loaded at run time. A library that measured nothing would
// flatter no one, so a failure ends the process. Any thread, after the first call.
#ifndef GPUSHIM_BENCH_CUPTI_CALLS_H
#define GPUSHIM_BENCH_CUPTI_CALLS_H

#include <cupti.h>
#include <stdbool.h>

#define EXPORT __attribute__((visibility("default")))
#define CUPTI(name, ...) cupti_require(((__typeof__(name) *)cupti_find(#name))(__VA_ARGS__), #name)

void *cupti_find(const char *name);
void cupti_require(CUptiResult result, const char *what);

// Registers buffers, and from then on hands each record to `take`.
void cupti_take_records(void (*take)(const CUpti_Activity *record), bool zeroed_buffers);

#endif
