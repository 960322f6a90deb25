// One screen of `gpushim top`. Main thread.
#ifndef GPUSHIM_CLI_TOP_FRAME_H
#define GPUSHIM_CLI_TOP_FRAME_H

#include "trace/cli/peers.h"

// A new string, with rows for at most `rows` processes, and fewer to keep within `lines`. `pace`
// ends its first line.
char *top_frame(const struct peers *peers, size_t rows, size_t lines, const char *pace);

#endif
