// Finds secrets in a command by their names and forms; docs/limits.md has the rules. No locale or
// allocation; any thread.
#ifndef GPUSHIM_COMMON_SECRETS_H
#define GPUSHIM_COMMON_SECRETS_H

#include <stdbool.h>
#include <stddef.h>

#define SECRETS_MASK "***"

// Room for a masked copy of so many bytes, and its end.
#define SECRETS_ROOM(size_bytes) (2 * (size_bytes) + sizeof SECRETS_MASK)

// Whether a flag or variable of this name is taken to hold a secret.
bool secrets_is_name(const char *name, size_t length);

// `text` is arguments with NUL between them, or one shell command, and has a NUL after its last
// byte. The copy is cut to fit and ended likewise. Returns its size.
size_t secrets_mask(const char *text, size_t size_bytes, char *out, size_t capacity);

#endif
