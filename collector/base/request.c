#include "collector/base/request.h"

#include "collector/base/clock.h"

bool request_make(struct request *request, struct bell *server, uint64_t deadline_ns) {
    uint64_t ticket = atomic_fetch_add(&request->asked, 1) + 1;
    bell_ring(server);
    for (;;) {
        uint32_t heard = bell_listen(&request->done);
        if (atomic_load(&request->served) >= ticket)
            return true;
        if (clock_now_ns() >= deadline_ns)
            return false;
        bell_wait(&request->done, heard, deadline_ns);
    }
}

uint64_t request_take(struct request *request) {
    uint64_t asked = atomic_load(&request->asked);
    return asked > atomic_load(&request->served) ? asked : 0;
}

void request_finish(struct request *request, uint64_t ticket) {
    atomic_store(&request->served, ticket);
    bell_ring(&request->done);
}
