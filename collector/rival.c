#include "collector/rival.h"

#include "collector/clock.h"
#include "collector/control.h"
#include "collector/threads.h"

// How long it is waited for when it has set CUPTI up and enabled nothing, or has yet to flush.
#define UNDECIDED_NS SECOND
#define HAND_OVER_WAIT_NS (3 * SECOND)

static atomic_int claims_under_way;
static atomic_bool subscribed, settled = true, attached, we_use_cupti;
static _Atomic uint64_t kinds, last_call_ns;
static _Atomic(void *) clock_callback, lend_callback, take_back_callback;

static _Thread_local struct {
    bool inside, claims, was_active;
} call __attribute__((tls_model("initial-exec")));

static void tell_control(void) {
    if (state_phase() == PHASE_RUNNING)
        control_meet_rival(clock_now_ns() + HAND_OVER_WAIT_NS);
}

// It announces itself before it looks for us, and we do the same, so one always sees the other.
bool rival_enter(bool claims) {
    if (threads_local.ours || call.inside || !state_is_alive())
        return false;
    call.inside = true;
    call.claims = claims;
    call.was_active = rival_is_active();
    if (claims) {
        atomic_fetch_add(&claims_under_way, 1);
        if (!call.was_active || atomic_load(&we_use_cupti))
            tell_control();
        call.was_active = true;
        attached = true;
        settled = false;
    }
    return true;
}

void rival_subscribed(bool is_subscribed) {
    subscribed = is_subscribed;
    if (!is_subscribed && !lend_callback)
        settled = true;
}

void rival_enabled(unsigned activity_kind, bool enabled) {
    uint64_t bit = UINT64_C(1) << activity_kind % 64;
    if (enabled)
        atomic_fetch_or(&kinds, bit);
    else
        atomic_fetch_and(&kinds, ~bit);
}

void rival_set_clock(void *callback) {
    clock_callback = callback;
}

void rival_set_buffers(void *lend, void *take_back) {
    lend_callback = lend;
    take_back_callback = take_back;
}

void rival_flushed(void) {
    if (!kinds)
        settled = true;
}

void rival_finalized(void) {
    rival_set_clock(NULL);
    rival_set_buffers(NULL, NULL);
    kinds = 0;
    subscribed = attached = false;
    settled = true;
}

void rival_leave(void) {
    if (call.was_active)
        last_call_ns = clock_now_ns();
    if (call.claims)
        atomic_fetch_sub(&claims_under_way, 1);
    // A window that the job opens next must find CUPTI free.
    if (call.was_active && !rival_is_active())
        tell_control();
    call.inside = false;
}

bool rival_is_active(void) {
    return claims_under_way || subscribed || kinds ||
           (!settled && clock_now_ns() < last_call_ns + UNDECIDED_NS);
}

uint64_t rival_last_call_ns(void) {
    return last_call_ns;
}

bool rival_keep_out(void) {
    we_use_cupti = true;
    if (rival_is_active())
        we_use_cupti = false;
    return we_use_cupti;
}

void rival_let_in(void) {
    we_use_cupti = false;
}

bool rival_take_attached(void) {
    return atomic_exchange(&attached, false);
}

struct rival_callbacks rival_callbacks(void) {
    return (struct rival_callbacks){clock_callback, lend_callback, take_back_callback};
}
