// gzip's checksum, by carry-less multiplication: zlib's own takes a tenth of an import. Any thread.
#ifndef GPUSHIM_IMPORT_INPUT_CRC_H
#define GPUSHIM_IMPORT_INPUT_CRC_H

#include <stddef.h>
#include <stdint.h>

// The same as zlib's crc32().
uint32_t crc_extend(uint32_t crc, const unsigned char *data, size_t size_bytes);

#endif
