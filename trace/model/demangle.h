// C++ names as people write them. libiberty can overflow its stack, or run for hours, on a crafted
// name, so it works in a child process with a time limit. Any thread.
#ifndef GPUSHIM_MODEL_DEMANGLE_H
#define GPUSHIM_MODEL_DEMANGLE_H

#include "trace/model/text.h"

// A new, terminated text: the name as it was if it is not mangled, or is beyond the limits.
struct text demangle(struct text name);

// Ends the child, if there is one.
void demangle_stop(void);

#endif
