// Finds the function of each site, on a thread that lives only while there is work, so that a slow
// disk holds up no record. The flush thread only.
#ifndef GPUSHIM_COLLECTOR_SYMBOLS_H
#define GPUSHIM_COLLECTOR_SYMBOLS_H

#include <stdbool.h>
#include <stdint.h>

// Sets about the sites that are new, unless it is still at work. False if none is left to do.
bool symbols_look_up(void);

// The sites up to this number have been looked up.
uint32_t symbols_done(void);

#endif
