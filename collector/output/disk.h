// The disk thread, and the queue of encoded chunks in front of it. A chunk is a tenth the size of
// its records, so this queue rides out a stalled disk far longer than the rings could.
// The flush thread calls these, except where it says otherwise.
#ifndef GPUSHIM_COLLECTOR_OUTPUT_DISK_H
#define GPUSHIM_COLLECTOR_OUTPUT_DISK_H

#include "collector/windows/window_log.h"

bool disk_start(void);

// These wait while the queue is full; the rings then fill, and drop and count the excess.
// `record_count` is what to count as lost if the bytes cannot be written.
void disk_write(const void *bytes, size_t size_bytes, uint64_t record_count);
void disk_begin_segment(void);
void disk_rename(void);
void disk_close(void);
// Once what is queued has been written, these set off whatever waits for that.
void disk_announce(const struct kept_window *window);
void disk_announce_exit(void);

void disk_wait_until_idle(void);
uint64_t disk_records_written(void);

// Any thread. After a failure nothing more is written.
void disk_give_up(void);
bool disk_has_failed(void);

#endif
