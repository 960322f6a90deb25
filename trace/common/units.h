// Counts, sizes (`4096`, `512k`, `1.5GiB`, `2 gb`: binary) and times (`500ms`, `1.5h`), in exact
// arithmetic. Results are at most UNITS_LIMIT, so that the sum of two cannot wrap. Each function
// returns NULL on success, else what is wrong, as a constant string, and then changes nothing.
// No locale or allocation; any thread.
#ifndef GPUSHIM_COMMON_UNITS_H
#define GPUSHIM_COMMON_UNITS_H

#include <stdint.h>

#define UNITS_LIMIT ((uint64_t)INT64_MAX)

// These take the whole text.
const char *units_parse_count(const char *text, uint64_t *count);
const char *units_parse_size(const char *text, uint64_t *size_bytes);
const char *units_parse_time(const char *text, uint64_t *time_ns);

// These take its start, and move *text on.
const char *units_scan_count(const char **text, uint64_t *count);
const char *units_scan_time(const char **text, uint64_t *time_ns);

#endif
