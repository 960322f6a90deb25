// The reader's one way to the file. Private to trace/format. Any thread.
#ifndef GPUSHIM_FORMAT_READER_IO_H
#define GPUSHIM_FORMAT_READER_IO_H

#include "trace/format/reader.h"

// READ_OK, READ_CUT if the file ends first, or READ_SYSTEM.
enum read_status segment_read_at(int fd, void *out, size_t size_bytes, uint64_t offset);

#endif
