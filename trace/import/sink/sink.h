// Where an importer puts one process's records, those of schema.h, in any order. They are sorted,
// on disk if they are many, and become a trace like one of our own. Main thread.
//
// The sink works out what follows from the records: the window, the start and the end; a range's
// depth; a step's launches, time blocked, framework totals and STEP_TRACED; the framework's peaks;
// and the stacks and modules of calls and tensors. Times are read as signed.
#ifndef GPUSHIM_IMPORT_SINK_SINK_H
#define GPUSHIM_IMPORT_SINK_SINK_H

#include "trace/model/text.h"

// Times and lengths are below this, either side of 0; a record with others counts as left out.
#define SINK_TIME_LIMIT_NS (INT64_C(1) << 62)

// Ranges of these scopes give stacks, and are not kept. The first is named "FILE(LINE): FUNCTION";
// the second by a whole stack of those, innermost first, with semicolons between.
enum { SCOPE_PYTHON_FRAME = UINT8_MAX - 1, SCOPE_PYTHON_STACK };

struct sink;

// The id for a NAME field; 0 for an empty text.
uint32_t sink_name(struct sink *sink, struct text text);
struct text sink_text(const struct sink *sink, uint32_t name);

// Takes a struct record_* of a step, host, GPU or sample kind; or a meta, device, thread, notice,
// communicator, loss, peak, tensor_peak or end. It copies texts. A correlation id must stand for
// one call in the process.
void sink_add(struct sink *sink, enum record_kind kind, const void *record);

// For a file that tells what was traced: its steps and phases then stay as they were given.
void sink_window(struct sink *sink, const struct record_window *window);

// A collective gets the times and the thread of the call with its correlation id, or else the times
// of its kernel.
void sink_collective(struct sink *sink, const struct record_collective *collective);

// The trace takes in this moment, even if nothing happened then.
void sink_reach(struct sink *sink, int64_t time_ns);

// RECORDS_ bits for what was recorded, even if there was none of it.
void sink_recorded(struct sink *sink, unsigned bits);

// This process's trace is incomplete, even if the file is whole.
void sink_cut(struct sink *sink);

// Keys that commands show: rank, world_size, pid, host and command.
void sink_meta(struct sink *sink, const char *key, struct text value);
void sink_meta_number(struct sink *sink, const char *key, uint64_t value);

// The Unix time of the records' time 0. Without it, only times that look like Unix times are such.
void sink_epoch(struct sink *sink, int64_t wall_ns);

// A sentence for the notes under every report.
PRINTF_LIKE(2) void sink_note(struct sink *sink, const char *format, ...);

#endif
