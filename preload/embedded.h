// What takes the place of the hooks in a process that loaded the shim with dlopen: it finds out
// what was there before, and follows PyTorch's allocator and CUPTI's other clients. The job's
// threads. The functions that give a text give NULL, or else why they failed.
#ifndef GPUSHIM_PRELOAD_EMBEDDED_H
#define GPUSHIM_PRELOAD_EMBEDDED_H

#include "collector/windows/program_windows.h"

void embedded_watch_profilers(void);
const char *embedded_prepare(const char *dir);

// As program_windows_open and program_windows_close.
struct verdict embedded_open(const char *label, unsigned record, enum window_cause cause);
struct verdict embedded_close(const char *label, enum window_cause cause);

// A step is about to end. False if no window is open, so that it is not to be counted.
bool embedded_end_step(void);

#endif
