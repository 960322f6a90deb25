// Asks one of our threads to do something, and waits for it with a deadline. Safe in a signal
// handler. Any number of threads may ask; one serves.
#ifndef GPUSHIM_COLLECTOR_BASE_REQUEST_H
#define GPUSHIM_COLLECTOR_BASE_REQUEST_H

#include "collector/base/bell.h"

struct request {
    _Atomic uint64_t asked, served;
    struct bell done;
};

// `server` is the bell that the serving thread waits on. False at the deadline.
bool request_make(struct request *request, struct bell *server, uint64_t deadline_ns);

// The server takes a ticket, which is 0 if nothing is asked, does the work, and hands it in.
uint64_t request_take(struct request *request);
void request_finish(struct request *request, uint64_t ticket);

#endif
