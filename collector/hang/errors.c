#include "collector/hang/errors.h"

#include <errno.h>

#include "collector/hang/watch.h"
#include "collector/stacks/stacks.h"
#include "trace/common/sticky.h"

#define SAVE_WAIT_NS SECOND

static struct sticky_error first;
static _Atomic uint64_t save_deadline_ns;
static atomic_bool is_new;

static bool is_first(void) {
    return atomic_compare_exchange_strong(&save_deadline_ns, &(uint64_t){0},
                                          clock_now_ns() + SAVE_WAIT_NS);
}

void errors_note(struct api *api, int status) {
    if (!sticky_meaning((unsigned)status) || state_phase() != PHASE_RUNNING)
        return;
    int saved = errno;
    struct thread *thread = threads_current();
    if (thread && is_first()) {
        first = (struct sticky_error){call_api_name(api), thread->id, stacks_capture(thread),
                                      (uint16_t)status};
        is_new = true;
    }
    if (thread && clock_now_ns() < save_deadline_ns)
        watch_save_error(save_deadline_ns);
    errno = saved;
}

void errors_note_own(int status) {
    if (!sticky_meaning((unsigned)status) || !is_first())
        return;
    first = (struct sticky_error){.status = (uint16_t)status};
    is_new = true;
}

bool errors_take(struct sticky_error *error) {
    if (!atomic_exchange(&is_new, false))
        return false;
    *error = first;
    return true;
}
