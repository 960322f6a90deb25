// Reads other tools' traces. Each format is a row in the table in import.c, and is recognised by
// its first bytes. Main thread.
#ifndef GPUSHIM_IMPORT_IMPORT_H
#define GPUSHIM_IMPORT_IMPORT_H

#include "trace/import/input/input.h"
#include "trace/import/sink/sink.h"
#include "trace/import/sink/sorter.h"

// The reading of one file.
struct import;

struct import_format {
    bool (*recognises)(struct text head);

    // False after import_refuse or import_disown.
    bool (*read)(struct import *import, struct input *input);
};

// The sink of one of the file's processes, made at the first use of `key`.
struct sink *import_sink(struct import *import, uint64_t key);

const char *import_path(const struct import *import);

// A sorter for the format's own use, which lasts as long as the import.
struct sorter *import_sorter(struct import *import);

// What to call the format, as in "torch.profiler"; the text must last.
void import_call(struct import *import, const char *format);

// The file stops early, so its traces are incomplete. A cut in gzip or zstd needs no telling.
void import_mark_cut(struct import *import);

// These return false, and take the rest of "cannot read PATH: ...". The first is for a trace that
// can't be read; the second for a file that is no trace after all, which a folder may hold.
PRINTF_LIKE(2) bool import_refuse(struct import *import, const char *format, ...);
PRINTF_LIKE(2) bool import_disown(struct import *import, const char *format, ...);

#endif
