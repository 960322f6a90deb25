// Finds and loads CUPTI. The control thread loads it; any thread may use it afterwards.
#ifndef GPUSHIM_COLLECTOR_CUPTI_LIBRARY_H
#define GPUSHIM_COLLECTOR_CUPTI_LIBRARY_H

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>
#include <stdatomic.h>
#include <stdbool.h>

#define CUPTI_FUNCTIONS(F)                    \
    F(cuptiGetVersion)                        \
    F(cuptiGetResultString)                   \
    F(cuptiSubscribe)                         \
    F(cuptiUnsubscribe)                       \
    F(cuptiEnableCallback)                    \
    F(cuptiEnableDomain)                      \
    F(cuptiActivityRegisterTimestampCallback) \
    F(cuptiActivityRegisterCallbacks)         \
    F(cuptiActivityEnable)                    \
    F(cuptiActivityDisable)                   \
    F(cuptiActivityFlushAll)                  \
    F(cuptiActivityGetNextRecord)             \
    F(cuptiActivityGetNumDroppedRecords)      \
    F(cuptiFinalize)

struct cupti {
#define CUPTI_MEMBER(name) __typeof__(name) *(name);
    CUPTI_FUNCTIONS(CUPTI_MEMBER)
    atomic_bool loaded; // publishes the rest
    bool injected;      // an outside tool, such as Nsight, has been put into the process
    atomic_bool taken;  // by a profiler whose calls we did not see
    uint32_t version;
    char path[4096];
};

extern struct cupti cupti __attribute__((visibility("hidden")));

// Reads the environment, which only a thread of the job can do safely. Once, before loading.
void cupti_library_prepare(char *const *environment);

// Warns and returns false if there is no CUPTI that we can use.
bool cupti_library_load(void);

// Returns whether a call succeeded. Only the first trouble with CUPTI gets a warning: the rest
// follows from it.
bool cupti_library_check(CUptiResult result, const char *function);
bool cupti_library_is_first_trouble(void);

#define CUPTI_CALL(function, ...) cupti_library_check(cupti.function(__VA_ARGS__), #function)

#endif
