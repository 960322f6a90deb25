// Converts one file of any known format. Main thread.
#ifndef GPUSHIM_IMPORT_IMPORT_FILE_H
#define GPUSHIM_IMPORT_IMPORT_FILE_H

#include "trace/model/run.h"
#include "trace/model/scratch.h"

struct import_outcome {
    char *problem; // a new string; NULL on success
    bool stray;    // the file is no trace at all
};

// Adds the file's processes to the run's `converted`, and their chunks to `store`.
struct import_outcome import_file(struct run *run, struct scratch *store, const char *path);

#endif
