// Names places after the symbols of their object's file, if that is still the one that was loaded.
// It reads the file and never maps it. For a thread of ours that may wait for a disk.
#ifndef GPUSHIM_COLLECTOR_ELF_SYMBOLS_H
#define GPUSHIM_COLLECTOR_ELF_SYMBOLS_H

#include "collector/stacks/sites.h"

struct wanted_symbol {
    struct place *place;
    uint32_t name_offset; // zero at first
    bool is_global;
};

// `wanted` is in order of address, and all in this object.
void elf_symbols_find(const struct object *object, struct wanted_symbol *wanted, size_t count);

#endif
