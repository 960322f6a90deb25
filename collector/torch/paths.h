// Names modules as named_modules() of their root does. A root is a module that no known one holds,
// and is named by its class. Only weak references are kept. With the GIL held.
#ifndef GPUSHIM_COLLECTOR_TORCH_PATHS_H
#define GPUSHIM_COLLECTOR_TORCH_PATHS_H

#include "collector/torch/python.h"
#include "collector/torch/work.h"

bool paths_init(struct object_type *module_class);

// The `path` and `class_name` of a module that is being called, `nested` in another or not.
struct module_call paths_name(struct object *module, bool nested);

#endif
