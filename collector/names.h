// The process's table of names: kernels, functions, NVTX strings. Lock-free, bounded, and never
// emptied, so an id and its text stay valid for good. Any thread.
#ifndef GPUSHIM_COLLECTOR_NAMES_H
#define GPUSHIM_COLLECTOR_NAMES_H

#include "trace/format/schema.h"

enum { NAMES_LIMIT = 1 << 17, NAME_LIMIT_BYTES = 1 << 18 };

// A job can make labels without end, so they may use only half of the table.
enum name_use { NAME_OF_CODE, NAME_OF_LABEL };

// Cuts the text at NAME_LIMIT_BYTES. Gives 0 for NULL, and when the table is full.
uint32_t names_intern(const char *text, enum name_use use);

struct text names_text(uint32_t id);

#endif
