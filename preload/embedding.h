// What the Python package calls, beside the functions of gpushim.h. Any thread.
#ifndef GPUSHIM_PRELOAD_EMBEDDING_H
#define GPUSHIM_PRELOAD_EMBEDDING_H

// What the functions that return an int give.
enum gpushim_result {
    GPUSHIM_OK = 0,
    GPUSHIM_FAILED = 1,
    GPUSHIM_BUSY = 2,       // another profiler has CUPTI
    GPUSHIM_INCOMPLETE = 3, // the window is closed and in the file, but lacks records
    GPUSHIM_NO_CUDA = 4,    // the window is closed, and there is no file: CUDA never started
};

#pragma GCC visibility push(default)

// torch.profiler can share CUPTI only if its first use is seen. After a plain dlopen, this has the
// libraries that are loaded by now call CUPTI through the shim, and does nothing else.
void gpushim_watch_profilers(void);

// After a plain dlopen, before or after CUDA has started: does the above, reads the settings, and
// readies the collector to write into `dir`, quietly. It starts no thread and makes no file until
// the first window. It may be called again; the first `dir` stays. In a preloaded process it does
// nothing.
int gpushim_embed(const char *dir);

// Returns once GPU work will be timed; unless that is with GPUSHIM_OK, no window is open. `label`
// has at most 64 bytes. `record` is as GPUSHIM_RECORD, or NULL for that setting. Windows nest, and
// may overlap the job's others. The first gpushim_step inside the outermost ends a step that began
// with the window. In a preloaded process that has not started CUDA, the window begins when it
// does.
int gpushim_open_window(const char *label, const char *record);

// Closes the calling thread's latest window, or else any thread's. Returns once its calls, GPU
// work, steps and peaks are in the file.
int gpushim_close_window(void);
// The same for the window with this label, since windows may end in any order.
int gpushim_close_labelled(const char *label);

// NULL while there is no file. Ask again after each window: the oldest segment may have gone.
const char *gpushim_trace_path(void);

// Ends the trace as the process's exit would, so that it can be copied whole. Nothing can be
// recorded afterwards. In a preloaded process it does nothing.
void gpushim_end_trace(void);

// The cause of the calling thread's last result other than GPUSHIM_OK.
const char *gpushim_why(void);

// Not 0 while anything is traced, or a window waits for CUDA to start.
const volatile unsigned *gpushim_tracing_flag(void);

#pragma GCC visibility pop

#endif
