#include "preload/sizes.h"

#include <stdbool.h>

uint64_t sizes_sum(const size_t *sizes, size_t count) {
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += sizes[i];
    return sum;
}

static bool is_between(CUarray_format format, CUarray_format first, CUarray_format last) {
    return first <= format && format <= last;
}

static unsigned channel_bits(CUarray_format format) {
    if (format == CU_AD_FORMAT_UNSIGNED_INT8 || format == CU_AD_FORMAT_SIGNED_INT8 ||
        is_between(format, CU_AD_FORMAT_UNORM_INT8X1, CU_AD_FORMAT_UNORM_INT8X4) ||
        is_between(format, CU_AD_FORMAT_SNORM_INT8X1, CU_AD_FORMAT_SNORM_INT8X4))
        return 8;
    if (format == CU_AD_FORMAT_UNSIGNED_INT16 || format == CU_AD_FORMAT_SIGNED_INT16 ||
        format == CU_AD_FORMAT_HALF ||
        is_between(format, CU_AD_FORMAT_UNORM_INT16X1, CU_AD_FORMAT_UNORM_INT16X4) ||
        is_between(format, CU_AD_FORMAT_SNORM_INT16X1, CU_AD_FORMAT_SNORM_INT16X4))
        return 16;
    bool is_word = format == CU_AD_FORMAT_UNSIGNED_INT32 || format == CU_AD_FORMAT_SIGNED_INT32 ||
                   format == CU_AD_FORMAT_FLOAT;
    return is_word ? 32 : 0;
}

// Bits a pixel, over all planes. A sample of 10 or 12 bits takes 16, unless it is packed.
static unsigned picture_bits(CUarray_format format) {
    // CUDA 13.0's header has no names for those from 0x51 on, which run: packed 4:2:2 and 4:4:4;
    // then semi-planar, and again planar, each as 4:2:0, 4:2:2 and 4:4:4 of 8 and of 16 bits.
    // clang-format off
    static const uint8_t bits[] = {
        [CU_AD_FORMAT_UNORM_INT_101010_2] = 32,
        [0x51] = 16, 32, 12, 24, 16, 32, 24, 48, 12, 24, 16, 32, 24, 48,
        [CU_AD_FORMAT_NV12] = 12, [CU_AD_FORMAT_P010] = 24, [CU_AD_FORMAT_P016] = 24,
        [CU_AD_FORMAT_NV16] = 16, [CU_AD_FORMAT_P210] = 32, [CU_AD_FORMAT_P216] = 32,
        [CU_AD_FORMAT_YUY2] = 16, [CU_AD_FORMAT_Y210] = 32, [CU_AD_FORMAT_Y216] = 32,
        [CU_AD_FORMAT_AYUV] = 32, [CU_AD_FORMAT_Y410] = 32, [CU_AD_FORMAT_Y416] = 64,
        [CU_AD_FORMAT_Y444_PLANAR8] = 24, [CU_AD_FORMAT_Y444_PLANAR10] = 48,
        [CU_AD_FORMAT_YUV444_8bit_SemiPlanar] = 24, [CU_AD_FORMAT_YUV444_16bit_SemiPlanar] = 48};
    // clang-format on
    return format < sizeof bits ? bits[format] : 0;
}

static unsigned element_bits(const CUDA_ARRAY3D_DESCRIPTOR *array) {
    CUarray_format format = array->Format;
    if (is_between(format, CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC1_UNORM_SRGB) ||
        is_between(format, CU_AD_FORMAT_BC4_UNORM, CU_AD_FORMAT_BC4_SNORM))
        return 4;
    if (is_between(format, CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC7_UNORM_SRGB))
        return 8;
    return picture_bits(format) ?: channel_bits(format) * array->NumChannels;
}

static uint64_t extent_at(size_t extent, unsigned level) {
    return extent >> level ? extent >> level : 1;
}

uint64_t sizes_of_array(const CUDA_ARRAY3D_DESCRIPTOR *array, unsigned levels) {
    if (array->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return 0;
    bool depth_is_layers = array->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    size_t extents = array->Width | array->Height | (depth_is_layers ? 0 : array->Depth);
    uint64_t elements = 0;
    // As the driver does, this keeps the levels between one and as many as the extents allow.
    for (unsigned level = 0; level == 0 || (level < levels && extents >> level); level++)
        elements += extent_at(array->Width, level) * extent_at(array->Height, level) *
                    extent_at(array->Depth, depth_is_layers ? 0 : level);
    return elements * element_bits(array) / 8;
}

uint64_t sizes_of_flat_array(const CUDA_ARRAY_DESCRIPTOR *array) {
    CUDA_ARRAY3D_DESCRIPTOR whole = {.Width = array->Width,
                                     .Height = array->Height,
                                     .Format = array->Format,
                                     .NumChannels = array->NumChannels};
    return sizes_of_array(&whole, 1);
}
