#include "collector/cupti/records.h"

#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>

#include "collector/base/workers.h"
#include "collector/calls/calls.h"
#include "collector/cupti/buffers.h"
#include "collector/cupti/graphs.h"
#include "collector/names.h"

#define ROOM_WAIT_NS (200 * MILLISECOND)
#define ATTACHMENT_STRIDE (UINT64_C(1) << 34)
enum { RECENTRE_DISTANCE = 1 << 28 };

// A recent correlation id at full width. CUPTI's 32-bit ids are read as the nearest to it.
static _Atomic uint64_t recent_id;
static _Atomic uint64_t kernel_count;

// Makes its holder the producer of the GPU ring. Only CUPTI's deliveries take it.
static pthread_mutex_t producer_lock = PTHREAD_MUTEX_INITIALIZER;

struct delivery {
    uint64_t arrival_ns;
    uint64_t patience_ns; // until when it may wait for room in the ring
};

void cupti_records_begin_attachment(void) {
    atomic_store(&recent_id, (atomic_load(&recent_id) / ATTACHMENT_STRIDE + 2) * ATTACHMENT_STRIDE);
}

uint64_t cupti_records_widen(uint32_t id) {
    uint64_t recent = atomic_load_explicit(&recent_id, memory_order_relaxed);
    int64_t distance = (int32_t)(id - (uint32_t)recent);
    uint64_t wide = recent + (uint64_t)distance;
    if (distance > RECENTRE_DISTANCE || distance < -RECENTRE_DISTANCE)
        atomic_store_explicit(&recent_id, wide, memory_order_relaxed);
    return wide;
}

HOT void cupti_records_on_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                               const void *data) {
    (void)unused;
    const CUpti_CallbackData *call = data;
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API)
        return;
    if (call->callbackSite == CUPTI_API_ENTER)
        call_correlate(cupti_records_widen(call->correlationId));
    else
        graphs_note_return(id, call->functionReturnValue);
}

// Work that no call caused, such as a kernel launched from the device, has id 0.
static uint64_t link_of(uint32_t id) {
    return id ? cupti_records_widen(id) : 0;
}

static void *reserve(const struct delivery *delivery, enum record_kind kind, size_t size_bytes) {
    for (;;) {
        void *room = ring_reserve(&state.gpu_ring, &state.gpu_pool, kind, size_bytes);
        if (room)
            return room;
        if (clock_now_ns() >= delivery->patience_ns) {
            state_lose(LOSS_GPU_RING, 1);
            return NULL;
        }
        bell_ring(&state.flush_bell);
        bell_sleep(200 * MICROSECOND);
    }
}

struct timing {
    uint64_t start_ns, duration_ns;
    uint8_t flags;
};

static struct timing timing_of(const struct delivery *delivery, uint64_t start, uint64_t end) {
    if (!start || !end)
        return (struct timing){delivery->arrival_ns, 0, GPU_UNTIMED};
    if (end < start)
        return (struct timing){delivery->arrival_ns, 0, GPU_REVERSED};
    return (struct timing){start, end - start, 0};
}

// Here and below, only fields are read that have had their place since CUDA 12.0.
static void add_kernel(const struct delivery *delivery, const CUpti_ActivityKernel9 *kernel) {
    threads_count_up(&kernel_count, 1);
    struct record_kernel *record = reserve(delivery, RECORD_KERNEL, sizeof *record);
    if (!record)
        return;
    struct timing timing = timing_of(delivery, kernel->start, kernel->end);
    *record = (struct record_kernel){
        .start_ns = timing.start_ns,
        .duration_ns = timing.duration_ns,
        .correlation = link_of(kernel->correlationId),
        .name = names_intern(kernel->name, NAME_OF_CODE),
        .stream = kernel->streamId,
        .graph = kernel->graphId,
        .grid_x = (uint32_t)kernel->gridX,
        .grid_y = (uint32_t)kernel->gridY,
        .grid_z = (uint32_t)kernel->gridZ,
        .shared_bytes = (uint32_t)(kernel->staticSharedMemory + kernel->dynamicSharedMemory),
        .block_x = (uint16_t)kernel->blockX,
        .block_y = (uint16_t)kernel->blockY,
        .block_z = (uint16_t)kernel->blockZ,
        .registers = kernel->registersPerThread,
        .device = (uint16_t)kernel->deviceId,
        .flags = timing.flags};
    ring_commit(&state.gpu_ring);
}

static enum transfer_direction direction_of(uint8_t copy_kind) {
    switch (copy_kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        return TRANSFER_HOST_TO_DEVICE;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        return TRANSFER_DEVICE_TO_HOST;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOA:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOA:
        return TRANSFER_DEVICE_TO_DEVICE;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
        return TRANSFER_HOST_TO_HOST;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
        return TRANSFER_PEER;
    default:
        return TRANSFER_UNKNOWN;
    }
}

static void add_transfer(const struct delivery *delivery, struct timing timing,
                         struct record_transfer transfer) {
    struct record_transfer *record = reserve(delivery, RECORD_TRANSFER, sizeof *record);
    if (!record)
        return;
    transfer.start_ns = timing.start_ns;
    transfer.duration_ns = timing.duration_ns;
    transfer.flags |= timing.flags;
    *record = transfer;
    ring_commit(&state.gpu_ring);
}

// CUPTI's three kinds of transfer have these fields by the same names, in different places.
#define ADD_TRANSFER(delivery, activity, its_direction, its_flags)                           \
    add_transfer(delivery, timing_of(delivery, (activity)->start, (activity)->end),          \
                 (struct record_transfer){.correlation = link_of((activity)->correlationId), \
                                          .bytes = (activity)->bytes,                        \
                                          .stream = (activity)->streamId,                    \
                                          .graph = (activity)->graphId,                      \
                                          .device = (uint16_t)(activity)->deviceId,          \
                                          .direction = (uint8_t)(its_direction),             \
                                          .flags = (its_flags)})

static void add_activity(const struct delivery *delivery, const CUpti_Activity *activity) {
    if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        add_kernel(delivery, (const void *)activity);
    } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
        const CUpti_ActivityMemcpy5 *copy = (const void *)activity;
        bool pageable = copy->srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ||
                        copy->dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
        ADD_TRANSFER(delivery, copy, direction_of(copy->copyKind), pageable ? GPU_PAGEABLE : 0);
    } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY2) {
        const CUpti_ActivityMemcpyPtoP4 *copy = (const void *)activity;
        ADD_TRANSFER(delivery, copy, TRANSFER_PEER, 0);
    } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
        const CUpti_ActivityMemset4 *fill = (const void *)activity;
        ADD_TRANSFER(delivery, fill, TRANSFER_MEMSET, 0);
    }
}

// CUPTI's own threads take the name of the control thread, which starts them.
static bool is_job_thread(void) {
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    return strncmp(name, WORKER_PREFIX, strlen(WORKER_PREFIX)) != 0;
}

static void add_buffer(uint8_t *buffer, size_t used_bytes) {
    // One delivery can be larger than the ring, so it waits for room, though never at the job's
    // cost, and not again while the ring is stuck: CUPTI's backlog would grow without bound.
    static uint64_t lost_before;
    uint64_t now_ns = clock_now_ns(), lost = atomic_load(&state.lost[LOSS_GPU_RING]);
    bool patient = lost == lost_before && !is_job_thread();
    lost_before = lost;
    struct delivery delivery = {now_ns, patient ? now_ns + ROOM_WAIT_NS : 0};
    CUpti_Activity *activity = NULL;
    CUptiResult result;
    while ((result = cupti.cuptiActivityGetNextRecord(buffer, used_bytes, &activity)) ==
           CUPTI_SUCCESS)
        add_activity(&delivery, activity);
    if (result != CUPTI_ERROR_MAX_LIMIT_REACHED)
        cupti_library_check(result, "cuptiActivityGetNextRecord");
}

void cupti_records_on_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size_bytes,
                             size_t used_bytes) {
    (void)size_bytes;
    // A child of fork may have inherited the lock held.
    if (state_phase() == PHASE_OFF)
        return;
    if (used_bytes) {
        pthread_mutex_lock(&producer_lock);
        add_buffer(buffer, used_bytes);
        pthread_mutex_unlock(&producer_lock);
    }
    size_t dropped = 0;
    if (CUPTI_CALL(cuptiActivityGetNumDroppedRecords, context, stream, &dropped))
        state_lose(LOSS_CUPTI, dropped);
    cupti_buffers_take_back(buffer);
}

uint64_t cupti_records_kernel_count(void) {
    return atomic_load(&kernel_count);
}
