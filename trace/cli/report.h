// What `report` lends to the page: its pass over a run. Main thread.
#ifndef GPUSHIM_CLI_REPORT_H
#define GPUSHIM_CLI_REPORT_H

#include "trace/analysis/overview.h"
#include "trace/analysis/ranks/hang.h"
#include "trace/cli/reading.h"

struct report {
    struct reading reading;
    struct overview overview; // of which rows use just the findings and the ranks
    struct hang hang;
    bool on_screen, compares_ranks;
};

// Of a reading that has started, with the rest zeroed. JSON and CSV get each process's row.
void report_read(struct report *report);
void report_free(struct report *report);

#endif
