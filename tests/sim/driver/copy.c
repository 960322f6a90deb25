// Copies and memsets. They take time and make records, but move no bytes.
#include "tests/sim/driver/driver.h"

enum { BUS_BYTES_PER_NS = 25, DEVICE_BYTES_PER_NS = 1000 };

#define AT(address) memory_place((CUdeviceptr)(uintptr_t)(address))

static CUresult transfer(const struct call *call, CUstream stream, bool wait, struct work work) {
    if (work.bytes == 0)
        return CUDA_SUCCESS;
    bool on_device = work.from.kind >= PLACE_DEVICE && work.to.kind >= PLACE_DEVICE;
    work.slot_ns = 2 + options.kernel_ns / 4 +
                   work.bytes / (on_device ? DEVICE_BYTES_PER_NS : BUS_BYTES_PER_NS);
    TRY(stream_submit(call, stream, &work));
    return wait && !on_device ? stream_synchronize(stream) : CUDA_SUCCESS;
}

static CUresult copy(const struct call *call, CUstream stream, bool wait, struct place to,
                     struct place from, uint64_t bytes) {
    return transfer(call, stream, wait,
                    (struct work){.kind = WORK_COPY, .bytes = bytes, .from = from, .to = to});
}

static CUresult fill(const struct call *call, CUstream stream, CUdeviceptr address, unsigned value,
                     uint64_t bytes) {
    struct place to = AT(address);
    if (to.kind == PLACE_PAGEABLE)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(transfer(call, stream, false,
                 (struct work){.kind = WORK_MEMSET, .bytes = bytes, .from = to, .to = to}));
    return value ? waiter_release(address) : CUDA_SUCCESS;
}

static struct place side(CUmemorytype type, const void *host, CUdeviceptr device, CUarray array) {
    return type == CU_MEMORYTYPE_HOST    ? AT(host)
           : type == CU_MEMORYTYPE_ARRAY ? AT(array)
                                         : AT(device);
}

static CUresult copy_batch(const struct call *call, CUstream stream, const CUdeviceptr *to,
                           const CUdeviceptr *from, const size_t *bytes, size_t count) {
    for (size_t i = 0; i < count; i++)
        TRY(copy(call, stream, false, AT(to[i]), AT(from[i]), bytes[i]));
    return CUDA_SUCCESS;
}

#define SIDE(c, end) side((c)->end##MemoryType, (c)->end##Host, (c)->end##Device, (c)->end##Array)

#define COPY_NOW(base, suffix, since, parameters, arguments, to, from, bytes) \
    STREAM_ENTRY(base, suffix, _ptds, since, parameters, arguments,           \
                 copy(&call, ON(NULL), true, to, from, bytes))

#define COPY(base, suffix, since, parameters, arguments, to, from, bytes)                 \
    COPY_NOW(base, suffix, since, parameters, arguments, to, from, bytes)                 \
    STREAM_ENTRY(base##Async, suffix, _ptsz, since, (LISTED parameters, CUstream stream), \
                 (LISTED arguments, stream), copy(&call, ON(stream), false, to, from, bytes))

#define FILL(base, parameters, arguments, bytes)                                   \
    STREAM_ENTRY(base, _v2, _ptds, 3020, parameters, arguments,                    \
                 fill(&call, ON(NULL), to, value, bytes))                          \
    STREAM_ENTRY(base##Async, , _ptsz, 3020, (LISTED parameters, CUstream stream), \
                 (LISTED arguments, stream), fill(&call, ON(stream), to, value, bytes))

// clang-format off
COPY(cuMemcpy, , 4000, (CUdeviceptr to, CUdeviceptr from, size_t n),
     (to, from, n), AT(to), AT(from), n)
COPY(cuMemcpyHtoD, _v2, 3020, (CUdeviceptr to, const void *from, size_t n),
     (to, from, n), AT(to), AT(from), n)
COPY(cuMemcpyDtoH, _v2, 3020, (void *to, CUdeviceptr from, size_t n),
     (to, from, n), AT(to), AT(from), n)
COPY(cuMemcpyDtoD, _v2, 3020, (CUdeviceptr to, CUdeviceptr from, size_t n),
     (to, from, n), AT(to), AT(from), n)
COPY(cuMemcpyPeer, , 4000,
     (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t n),
     (to, to_context, from, from_context, n), AT(to), AT(from), n)
COPY(cuMemcpyHtoA, _v2, 3020, (CUarray to, size_t offset, const void *from, size_t n),
     (to, offset, from, n), AT(to), AT(from), n)
COPY(cuMemcpyAtoH, _v2, 3020, (void *to, CUarray from, size_t offset, size_t n),
     (to, from, offset, n), AT(to), AT(from), n)
COPY_NOW(cuMemcpyDtoA, _v2, 3020, (CUarray to, size_t offset, CUdeviceptr from, size_t n),
         (to, offset, from, n), AT(to), AT(from), n)
COPY_NOW(cuMemcpyAtoD, _v2, 3020, (CUdeviceptr to, CUarray from, size_t offset, size_t n),
         (to, from, offset, n), AT(to), AT(from), n)
COPY_NOW(cuMemcpyAtoA, _v2, 3020,
         (CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t n),
         (to, to_offset, from, from_offset, n), AT(to), AT(from), n)
COPY(cuMemcpy2D, _v2, 3020, (const CUDA_MEMCPY2D *c),
     (c), SIDE(c, dst), SIDE(c, src), c->WidthInBytes * c->Height)
COPY_NOW(cuMemcpy2DUnaligned, _v2, 3020, (const CUDA_MEMCPY2D *c),
         (c), SIDE(c, dst), SIDE(c, src), c->WidthInBytes * c->Height)
COPY(cuMemcpy3D, _v2, 3020, (const CUDA_MEMCPY3D *c),
     (c), SIDE(c, dst), SIDE(c, src), c->WidthInBytes * c->Height * c->Depth)
COPY(cuMemcpy3DPeer, , 4000, (const CUDA_MEMCPY3D_PEER *c),
     (c), SIDE(c, dst), SIDE(c, src), c->WidthInBytes * c->Height * c->Depth)
STREAM_ENTRY(cuMemcpyBatchAsync, , _ptsz, 12080,
             (CUdeviceptr *to, CUdeviceptr *from, size_t *bytes, size_t count,
              CUmemcpyAttributes *attributes, size_t *indices, size_t attribute_count,
              size_t *failed, CUstream stream),
             (to, from, bytes, count, attributes, indices, attribute_count, failed, stream),
             copy_batch(&call, ON(stream), to, from, bytes, count))
STREAM_ENTRY(cuMemcpyBatchAsync, _v2, _ptsz, 13000,
             (CUdeviceptr *to, CUdeviceptr *from, size_t *bytes, size_t count,
              CUmemcpyAttributes *attributes, size_t *indices, size_t attribute_count,
              CUstream stream),
             (to, from, bytes, count, attributes, indices, attribute_count, stream),
             copy_batch(&call, ON(stream), to, from, bytes, count))
STREAM_ENTRY(cuMemcpyWithAttributesAsync, , _ptsz, 13020,
             (CUdeviceptr to, CUdeviceptr from, size_t n, CUmemcpyAttributes *attributes,
              CUstream stream),
             (to, from, n, attributes, stream),
             copy(&call, ON(stream), false, AT(to), AT(from), n))

FILL(cuMemsetD8, (CUdeviceptr to, unsigned char value, size_t n),
     (to, value, n), n)
FILL(cuMemsetD16, (CUdeviceptr to, unsigned short value, size_t n),
     (to, value, n), 2 * n)
FILL(cuMemsetD32, (CUdeviceptr to, unsigned value, size_t n),
     (to, value, n), 4 * n)
FILL(cuMemsetD2D8, (CUdeviceptr to, size_t pitch, unsigned char value, size_t width, size_t height),
     (to, pitch, value, width, height), width * height)
FILL(cuMemsetD2D16,
     (CUdeviceptr to, size_t pitch, unsigned short value, size_t width, size_t height),
     (to, pitch, value, width, height), 2 * width * height)
FILL(cuMemsetD2D32, (CUdeviceptr to, size_t pitch, unsigned value, size_t width, size_t height),
     (to, pitch, value, width, height), 4 * width * height)
// clang-format on
