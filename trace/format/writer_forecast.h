// Writes jittery times in the forecast codec. Private to trace/format. Pure functions; any thread.
#ifndef GPUSHIM_FORMAT_WRITER_FORECAST_H
#define GPUSHIM_FORMAT_WRITER_FORECAST_H

#include "trace/format/forecast.h"

enum { FORECAST_HEAD_BYTES = 2, FORECAST_ROW_BYTES = 11, FORECAST_SLACK_BYTES = 8 };

struct forecast_column {
    size_t rows;
    uint8_t base;
    const uint64_t *amounts;     // the values, less their bases
    const uint64_t *hashes;      // of each row's keys
    struct forecasts *forecasts; // scratch
};

// Needs room for the head, the rows and the slack. Returns the end of the data.
uint8_t *forecast_put(uint8_t *out, const struct forecast_column *column);

#endif
