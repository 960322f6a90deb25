#include "collector/nccl/traffic.h"

#include <string.h>

#include "collector/base/clock.h"
#include "collector/nccl/communicators.h"
#include "collector/output/output.h"

static struct {
    bool described;
    uint64_t sum; // of its totals
} told[COMMUNICATORS_LIMIT];

void traffic_begin_segment(void) {
    memset(told, 0, communicators_count() * sizeof *told);
}

void traffic_describe(struct chunk_builder *catalog) {
    for (size_t i = 0, count = communicators_count(); i < count; i++) {
        const struct communicator *communicator = communicators_at(i);
        if (communicator && !told[i].described)
            told[i].described =
                chunk_builder_add(catalog, RECORD_COMMUNICATOR, &communicator->description);
    }
}

void traffic_sample(void) {
    for (size_t i = 0, count = communicators_count(); i < count; i++) {
        const struct communicator *communicator = communicators_at(i);
        if (!communicator)
            continue;
        struct record_traffic totals = {.time_ns = clock_now_ns(),
                                        .communicator = communicator->description.number,
                                        .collectives = communicator->collectives,
                                        .sends = communicator->sends,
                                        .receives = communicator->receives,
                                        .bytes = communicator->bytes,
                                        .captured = communicator->captured};
        uint64_t sum =
            totals.collectives + totals.sends + totals.receives + totals.captured + totals.bytes;
        if (sum == told[i].sum)
            continue;
        told[i].sum = sum;
        output_add(RECORD_TRAFFIC, &totals);
    }
}
