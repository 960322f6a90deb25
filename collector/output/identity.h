// Who this process is: its rank, host and run, which name its trace.
#ifndef GPUSHIM_COLLECTOR_OUTPUT_IDENTITY_H
#define GPUSHIM_COLLECTOR_OUTPUT_IDENTITY_H

#include <stdatomic.h>

#include "trace/common/settings.h"
#include "trace/format/writer.h"

enum { IDENTITY_UNKNOWN = -1 };

struct identity {
    // Set by identity_read. The flush thread changes the ranks when it learns more.
    _Atomic long rank, local_rank, world_size; // with no launcher 0, unknown and unknown
    _Atomic(const char *) rank_source;         // the variable or whatever gave the rank, or NULL
    _Atomic long place[AXES];
    int pid;
    char host[SETTING_WORD_BYTES]; // safe in a file name
    // Set by identity_complete.
    char run[SETTING_WORD_BYTES];
    uint8_t process_id[PROCESS_ID_BYTES];
};

extern struct identity identity __attribute__((visibility("hidden")));

// As CUDA starts, on a thread of the job: workers often set their rank shortly before.
void identity_read(char *const *environment);

// Whether GPUSHIM_RANKS lets this process trace.
bool identity_is_chosen(void);

bool identity_is_first_on_host(void);

// The flush thread, before it writes anything.
void identity_complete(void);

#endif
