// One line on standard error that tells how far a long read has got. It shows only on a terminal,
// after half a second of silence, and is erased before anything else is written. Only the
// thread that started it draws; any may erase.
#ifndef GPUSHIM_MODEL_PROGRESS_H
#define GPUSHIM_MODEL_PROGRESS_H

#include <stdint.h>

// It may put another stream in `stdout`'s place, one with no descriptor, so call it before that is
// used. Further calls do nothing.
void progress_start(void);

// Costs a reading of the clock. With a `total` of 0, which is unknown, `done` counts bytes.
void progress_tell(const char *doing, const char *path, uint64_t done, uint64_t total);

// For whoever is about to write to standard error.
void progress_erase(void);

// For whoever writes an answer past `stdout`, where it may reach the terminal at any time.
void progress_stop(void);

#endif
