// Activity records. A record gets its true times when it is reserved, and loses them again if its
// buffer is delivered before the work has ended: the client cannot tell that from late completion.
#include "tests/sim/cupti/state.h"

// All four kinds of work keep their times at this one place.
struct times {
    uint64_t start, end;
};

enum { TIMES_OFFSET = offsetof(CUpti_ActivityKernel10, start), NEWER_VERSION_EXTRA_BYTES = 32 };
_Static_assert(offsetof(CUpti_ActivityMemcpy6, start) == TIMES_OFFSET, "copy times");
_Static_assert(offsetof(CUpti_ActivityMemcpyPtoP4, start) == TIMES_OFFSET, "peer copy times");
_Static_assert(offsetof(CUpti_ActivityMemset4, start) == TIMES_OFFSET, "memset times");

// A newer CUPTI's records are longer, so a client must not step by the sizes that it knows.
size_t record_size(CUpti_ActivityKind kind) {
    size_t extra = faults.version > CUPTI_API_VERSION ? NEWER_VERSION_EXTRA_BYTES : 0;
    switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return sizeof(CUpti_ActivityKernel10) + extra;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return sizeof(CUpti_ActivityMemcpy6) + extra;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return sizeof(CUpti_ActivityMemcpyPtoP4) + extra;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return sizeof(CUpti_ActivityMemset4) + extra;
    case CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION:
        return sizeof(CUpti_ActivityExternalCorrelation) + extra;
    default:
        return 0;
    }
}

CUpti_ActivityKind record_kind(const struct work *work) {
    if (work->kind == WORK_KERNEL)
        return CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    if (work->kind == WORK_MEMSET)
        return CUPTI_ACTIVITY_KIND_MEMSET;
    bool peers = work->from.kind == PLACE_DEVICE && work->to.kind == PLACE_DEVICE &&
                 work->from.device != work->to.device;
    return peers ? CUPTI_ACTIVITY_KIND_MEMCPY2 : CUPTI_ACTIVITY_KIND_MEMCPY;
}

static uint8_t memory_kind(struct place place) {
    static const uint8_t kinds[] = {
        [PLACE_PAGEABLE] = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE,
        [PLACE_PINNED] = CUPTI_ACTIVITY_MEMORY_KIND_PINNED,
        [PLACE_DEVICE] = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
        [PLACE_ARRAY] = CUPTI_ACTIVITY_MEMORY_KIND_ARRAY,
        [PLACE_MANAGED] = CUPTI_ACTIVITY_MEMORY_KIND_MANAGED,
    };
    return kinds[place.kind];
}

static uint8_t copy_kind(const struct work *work) {
#define KIND(name) CUPTI_ACTIVITY_MEMCPY_KIND_##name
    static const uint8_t kinds[3][3] = {{KIND(HTOH), KIND(HTOD), KIND(HTOA)},
                                        {KIND(DTOH), KIND(DTOD), KIND(DTOA)},
                                        {KIND(ATOH), KIND(ATOD), KIND(ATOA)}};
    static const uint8_t sides[] = {[PLACE_DEVICE] = 1, [PLACE_MANAGED] = 1, [PLACE_ARRAY] = 2};
    return kinds[sides[work->from.kind]][sides[work->to.kind]];
}

// Up to an eighth shorter than its slot, with no pattern that a compressor could learn.
static uint64_t duration_ns(const struct work *work, uint64_t start_ns) {
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t mixed = start_ns * odd, noise = (mixed ^ mixed >> 32) * odd >> 56;
    return work->exact ? work->slot_ns : work->slot_ns - (work->slot_ns * noise >> 11);
}

void record_write(void *record, const struct work *work, const struct batch *batch,
                  uint32_t correlation, uint64_t start_ns) {
    CUpti_ActivityKind kind = record_kind(work);
    uint64_t node = (uint64_t)batch->graph << 32 | (uint64_t)(work - batch->items);
#define COMMON                                                                         \
    .kind = kind, .start = start_ns, .end = start_ns + duration_ns(work, start_ns),    \
    .deviceId = batch->device, .contextId = batch->context, .streamId = batch->stream, \
    .correlationId = correlation, .graphId = batch->graph, .graphNodeId = node
#define COPY \
    .bytes = work->bytes, .srcKind = memory_kind(work->from), .dstKind = memory_kind(work->to)
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        *(CUpti_ActivityKernel10 *)record = (CUpti_ActivityKernel10){
            COMMON,
            .name = work->name,
            .registersPerThread = 16,
            .gridX = (int32_t)work->grid[0],
            .gridY = (int32_t)work->grid[1],
            .gridZ = (int32_t)work->grid[2],
            .blockX = (int32_t)work->block[0],
            .blockY = (int32_t)work->block[1],
            .blockZ = (int32_t)work->block[2],
            .dynamicSharedMemory = (int32_t)work->shared_bytes,
        };
    else if (kind == CUPTI_ACTIVITY_KIND_MEMSET)
        *(CUpti_ActivityMemset4 *)record = (CUpti_ActivityMemset4){
            COMMON, .bytes = work->bytes, .memoryKind = memory_kind(work->to)};
    else if (kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        *(CUpti_ActivityMemcpy6 *)record =
            (CUpti_ActivityMemcpy6){COMMON, COPY, .copyKind = copy_kind(work), .copyCount = 1};
    else
        *(CUpti_ActivityMemcpyPtoP4 *)record = (CUpti_ActivityMemcpyPtoP4){
            COMMON, COPY, .copyKind = KIND(PTOP), .srcDeviceId = (uint32_t)work->from.device,
            .dstDeviceId = (uint32_t)work->to.device};
}

void record_set_end(void *record, uint64_t end_ns) {
    ((struct times *)((uint8_t *)record + TIMES_OFFSET))->end = end_ns;
}

static struct times spoil(struct times times) {
    static uint64_t count; // under the delivery lock
    count++;
    if (faults.zero_every && count % faults.zero_every == 0)
        return (struct times){0, 0};
    if (faults.reverse_every && count % faults.reverse_every == 0)
        return (struct times){times.end, times.start};
    return times;
}

// Real records come in no order; trading the first for the last is enough to break any.
static void disorder(uint8_t *first, uint8_t *last) {
    CUpti_ActivityKind kind = ((CUpti_Activity *)first)->kind;
    if (first == last || kind != ((CUpti_Activity *)last)->kind)
        return;
    uint8_t spare[sizeof(CUpti_ActivityKernel10) + NEWER_VERSION_EXTRA_BYTES];
    memcpy(spare, first, record_size(kind));
    memcpy(first, last, record_size(kind));
    memcpy(last, spare, record_size(kind));
}

static void finish(uint8_t *record, struct clock_line line, uint64_t now_ns) {
    struct times *times = (struct times *)(record + TIMES_OFFSET);
    if (times->end > now_ns)
        *times = (struct times){0, 0};
    else
        *times = spoil(
            (struct times){clock_convert(line, times->start), clock_convert(line, times->end)});
}

void records_finish(uint8_t *records, size_t size_bytes, uint64_t now_ns) {
    struct clock_line line = clock_line();
    uint8_t *last = NULL;
    for (uint8_t *at = records; at < records + size_bytes;) {
        CUpti_ActivityKind kind = ((CUpti_Activity *)at)->kind;
        if (kind != CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION) {
            finish(at, line, now_ns);
            last = at;
        }
        at += record_size(kind);
    }
    if (last)
        disorder(records, last);
}
