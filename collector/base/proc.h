// Reads /proc. It opens files, so it is for threads with private descriptors.
#ifndef GPUSHIM_COLLECTOR_BASE_PROC_H
#define GPUSHIM_COLLECTOR_BASE_PROC_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Reads the start of a file and ends it with NUL. Returns its size, 0 on failure.
size_t proc_read(const char *path, char *out, size_t size);

// Whether a file of a process holds these bytes. A text that starts with NUL also matches at the
// start of the file, as befits a list of strings.
bool proc_contains(int pid, const char *file, const char *text, size_t text_size);

struct proc_status {
    int pid, parent;
    char name[16], state;
    unsigned thread_count;
    uint64_t start_ticks; // since boot
};

bool proc_status(int pid, struct proc_status *status);
bool proc_thread_status(long thread, struct proc_status *status);

// This process's id in /proc, which may belong to another pid namespace than ours.
int proc_own_pid(void);

// 0 if unknown.
uint64_t proc_resident_bytes(void);

// What the main thread blocks, or did as it ended. False if unknown.
bool proc_main_signal_mask(sigset_t *mask);

// True once the main thread has ended and only our threads are left.
bool proc_job_is_gone(void);

#endif
