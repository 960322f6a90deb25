#include "trace/import/input/crc.h"

#include <string.h>
#include <wmmintrin.h>
#include <zlib.h>

enum { LANES = 4, BLOCK_BYTES = LANES * sizeof(__m128i) };

// Folds whole blocks into one that has the same remainder, and leaves that to zlib. The factors are
// x^544 and x^480 modulo the polynomial, in its reflected form.
__attribute__((target("pclmul"))) static uint32_t fold(uint32_t crc, const unsigned char *data,
                                                       size_t blocks) {
    const __m128i factors = _mm_set_epi64x(0x1c6e41596, 0x154442bd4);
    __m128i lanes[LANES];
    memcpy(lanes, data, BLOCK_BYTES);
    lanes[0] ^= _mm_cvtsi32_si128((int)~crc);
    while (--blocks) {
        data += BLOCK_BYTES;
        for (size_t i = 0; i < LANES; i++)
            lanes[i] = _mm_clmulepi64_si128(lanes[i], factors, 0x00) ^
                       _mm_clmulepi64_si128(lanes[i], factors, 0x11) ^
                       _mm_loadu_si128((const void *)(data + i * sizeof *lanes));
    }
    return (uint32_t)crc32_z(UINT32_MAX, (const Bytef *)lanes, BLOCK_BYTES);
}

uint32_t crc_extend(uint32_t crc, const unsigned char *data, size_t size_bytes) {
    size_t blocks = __builtin_cpu_supports("pclmul") ? size_bytes / BLOCK_BYTES : 0;
    size_t folded_bytes = blocks * BLOCK_BYTES;
    return (uint32_t)crc32_z(blocks ? fold(crc, data, blocks) : crc, data + folded_bytes,
                             size_bytes - folded_bytes);
}
