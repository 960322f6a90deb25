// Kernel names that fit a column. A demangled name keeps its function and the telling words of its
// template arguments; names that are shown together never come out the same. Any thread.
#ifndef GPUSHIM_EXPORT_RENDER_SHORTEN_H
#define GPUSHIM_EXPORT_RENDER_SHORTEN_H

#include "trace/model/text.h"

// A new list of new printable strings, each at most `width` bytes. `width` is at least 32.
char **shorten_names(const struct text *names, size_t count, size_t width);

#endif
