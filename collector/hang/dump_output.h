// Takes dumps to the flush thread, which keeps the last one and the error's for later segments.
#ifndef GPUSHIM_COLLECTOR_HANG_DUMP_OUTPUT_H
#define GPUSHIM_COLLECTOR_HANG_DUMP_OUTPUT_H

#include "collector/base/request.h"
#include "collector/hang/dump.h"

// The watch thread. It gives the dump away.
void dump_output_add(struct dump *dump);
void dump_output_add_resumption(uint64_t since_ns, uint64_t time_ns);

// Any thread. Served by the flush thread, once all that was added is in the file.
extern struct request dump_output_saving;

// The flush thread. The first returns whether there was anything to write.
typedef void dump_adder(unsigned kind, const void *record);
bool dump_output_write(dump_adder *add);
void dump_output_repeat(dump_adder *add);

#endif
