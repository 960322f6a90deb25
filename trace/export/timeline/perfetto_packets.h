// The packets of a Perfetto trace, all of one sequence, and packed in batches as its readers allow.
// Main thread.
#ifndef GPUSHIM_EXPORT_TIMELINE_PERFETTO_PACKETS_H
#define GPUSHIM_EXPORT_TIMELINE_PERFETTO_PACKETS_H

#include "trace/export/protobuf.h"

enum { SEQUENCE_CLEARS = 1, SEQUENCE_NEEDS_STATE = 2 };

struct packets {
    FILE *out;
    bool packs;
    struct protobuf batch; // a packet's fields are added here
    size_t open;
    struct protobuf packed;
    LIST(uint8_t) scratch;
};

void packet_begin(struct packets *packets, unsigned sequence_flags);
void packet_end(struct packets *packets);

// Writes what is left, and frees.
void packets_finish(struct packets *packets);

#endif
