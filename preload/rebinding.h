// Redirects the calls that a loaded library makes to another's functions, by changing its global
// offset table. That is what the loader would have done, had the shim been preloaded.
#ifndef GPUSHIM_PRELOAD_REBINDING_H
#define GPUSHIM_PRELOAD_REBINDING_H

#include "collector/base/loader.h"

// Gives what calls to `name` should reach from now on, or NULL to leave them.
typedef void *rebinding_chooser(const char *name, const struct loaded_object *caller);

// Asks about each imported function whose name starts with `prefix`. The object must stay loaded
// meanwhile. Returns how many entries now hold what was chosen.
size_t rebinding_apply(const struct loaded_object *object, const char *prefix,
                       rebinding_chooser *choose);

#endif
