// What stays of a kernel's name from one build, or one profiler, to the next. Any thread.
#ifndef GPUSHIM_ANALYSIS_DIFF_KERNEL_IDENTITY_H
#define GPUSHIM_ANALYSIS_DIFF_KERNEL_IDENTITY_H

#include "trace/model/text.h"

// A new text, for matching and not for reading: the demangled name without hashes, addresses,
// serial numbers, and what demanglers spell differently.
struct text kernel_identity(struct text demangled);

#endif
