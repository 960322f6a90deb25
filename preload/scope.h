// Works out what a name would have meant without the shim. No answer is ever one of our own hooks.
// These enter the loader, so callers keep what they learn. Any thread.
#ifndef GPUSHIM_PRELOAD_SCOPE_H
#define GPUSHIM_PRELOAD_SCOPE_H

#include <stdbool.h>

bool scope_is_ours(const void *address);

// Whether the shim is in the global scope, as when preloaded. Settled by the first call, which its
// constructor makes.
bool scope_is_global(void);

// Gives the one definition that is loaded after the shim, or NULL if there is none. False if there
// are several, and scopes must decide. Unlike the rest it never waits for the loader's main lock,
// whose holder may be running a constructor that waits for this thread.
bool scope_sole_definition(const char *name, void **address);

// Whether any library has been unloaded since this was last asked.
bool scope_has_shrunk(void);

// The next definition in the global scope.
void *scope_behind_us(const char *name);

// What the caller's library and its dependencies define: Python loads libraries into scopes of
// their own, where the global one does not reach.
void *scope_of_caller(const char *name, const void *caller);

// The last resort, for a caller that came by a tail call or relies on a sibling's dependency.
void *scope_of_library(const char *name, const char *library);

bool scope_is_in_library(const void *address, const char *library);

// Keeps the library that holds the address loaded for good.
void scope_keep(const void *address);

// Whether the caller comes before the shim, and RTLD_NEXT from it would find the shim's hook.
bool scope_next_is_us(const char *name, const void *caller);

#endif
