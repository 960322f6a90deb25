// Reads CPython's code objects. The caller must be running the code, which keeps it alive and
// unchanged without the GIL.
#ifndef GPUSHIM_COLLECTOR_PYTHON_CODE_H
#define GPUSHIM_COLLECTOR_PYTHON_CODE_H

#include "collector/stacks/python_layout.h"

// Longer names and paths are cut.
enum { PYTHON_TEXT_BYTES = 1024 };

enum { LINE_TABLES_KEPT = 1024, LINE_TABLES_BYTES = 512 << 10 };

// Copies of long line tables, with their hashes: comparing one is several times cheaper than
// hashing it. Each thread has its own. Zeroed, it is empty.
struct line_tables {
    struct kept_line_table {
        uint64_t hash;
        uint32_t offset, size_bytes;
    } kept[LINE_TABLES_KEPT];
    size_t used_bytes;
    char copies[LINE_TABLES_BYTES];
};

// A hash of what gives the code's frames their meaning. Its address would not do: code is freed,
// and other code is then made in the same place.
uint64_t python_code_hash(const struct python_layout *layout, const char *code,
                          struct line_tables *tables);

// A str, as UTF-8 in the name table.
uint32_t python_code_text(const struct python_layout *layout, const char *str,
                          char scratch[PYTHON_TEXT_BYTES]);

// 0 for an instruction that has no line. Instructions are counted in units of two bytes.
uint32_t python_code_line(const struct python_layout *layout, const char *code,
                          int32_t instruction);

#endif
