// The numbered files of one trace: making them, keeping their sum under GPUSHIM_MAX_SIZE, and
// stopping before the disk is full. The disk thread only. A failure has given its warning.
#ifndef GPUSHIM_COLLECTOR_OUTPUT_TRACE_FILES_H
#define GPUSHIM_COLLECTOR_OUTPUT_TRACE_FILES_H

#include "trace/common/settings.h"

enum { TRACE_PATH_BYTES = SETTING_PATH_BYTES + 512 };

// The first call makes the folder and the first file.
bool trace_files_begin_segment(void);

// Gives the files the process's present rank. If that cannot be done they keep their names.
void trace_files_rename(void);

// Deletes the oldest segments until this much more fits. False if the current one alone is too big.
bool trace_files_make_room(size_t size_bytes);

bool trace_files_write(const void *bytes, size_t size_bytes);

// Closing is what makes a network file system send the last bytes, and report their fate. A later
// write opens the file again.
bool trace_files_close(void);

// The oldest file that is left. Other threads may ask once the disk thread is idle.
void trace_files_first_path(char *out, size_t size);

#endif
