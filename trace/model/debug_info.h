// Files, lines and inlined functions from an object's DWARF, through libdw where this machine has
// it. Only local files are read, and only those with the right build id. One thread an object.
#ifndef GPUSHIM_MODEL_DEBUG_INFO_H
#define GPUSHIM_MODEL_DEBUG_INFO_H

#include "trace/model/dictionary.h"

// Texts that are not known have no data, and such a line is 0.
struct frame {
    enum frame_language language;
    struct text function; // demangled
    struct text file, object;
    uint32_t line;
    uint64_t address;
    uint8_t claim; // for frame_owner.h
    bool own;      // in a stack: it is the job's own code
};

struct debug_info;

// NULL if libdw is to be had, and else why not.
const char *debug_info_problem(void);

// NULL if there is none. `path` is terminated.
struct debug_info *debug_info_open(struct text path, struct text build_id);
void debug_info_close(struct debug_info *info);

// Sets the function (not demangled), file and line of what runs at an address: the innermost
// inlined function first, and the compiled one last. The texts last until `info` is closed.
size_t debug_info_find(struct debug_info *info, uint64_t address, struct frame *frames,
                       size_t limit);

#endif
