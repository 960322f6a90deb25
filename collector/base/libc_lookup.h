// Finds libc's own dlsym and dlvsym without calling either, since the shim stands in for both.
// It allocates nothing and calls nothing, so it works before any constructor, inside an allocator
// or a sanitizer that is still starting. Any thread.
#ifndef GPUSHIM_COLLECTOR_BASE_LIBC_LOOKUP_H
#define GPUSHIM_COLLECTOR_BASE_LIBC_LOOKUP_H

#include <stdbool.h>
#include <stdint.h>

// For code that a sanitizer's own start-up can reach.
#define BEFORE_SANITIZERS __attribute__((no_sanitize("address", "thread", "undefined")))

// The address of a function that libc or libdl defines, or NULL.
void *libc_lookup(const char *name);

struct elf_object {
    uintptr_t base;
    const void *dynamic; // its dynamic section, or NULL
};

// The same for any one loaded object.
void *libc_lookup_in(struct elf_object object, const char *name);

// What its dynamic section gives for a tag: an address or NULL, and a number or 0.
const void *libc_lookup_table(struct elf_object object, long tag);
uint64_t libc_lookup_number(struct elf_object object, long tag);

// Whether it is linked against a library whose name starts so.
bool libc_lookup_needs(struct elf_object object, const char *start);

bool libc_starts_with(const char *text, const char *start);

#endif
