// Globs over bytes: `*`, `?`, `[a-z]`, `[!a-z]`, and `\` to quote. No recursion, allocation or
// locale, so that it can run inside a hook. Any thread.
#ifndef GPUSHIM_COMMON_GLOB_H
#define GPUSHIM_COMMON_GLOB_H

#include <stdbool.h>
#include <stddef.h>

bool glob_match(const char *pattern, const char *text, size_t text_size);

#endif
