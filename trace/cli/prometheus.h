// A run's status in Prometheus's text format, with no timestamps. Main thread.
#ifndef GPUSHIM_CLI_PROMETHEUS_H
#define GPUSHIM_CLI_PROMETHEUS_H

#include "trace/cli/peers.h"

#include <stdio.h>

void prometheus_write(FILE *out, const struct peers *peers);

#endif
