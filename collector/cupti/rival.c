#include "collector/cupti/rival.h"

#include "collector/base/clock.h"
#include "collector/calls/threads.h"
#include "collector/control.h"
#include "collector/cuda/starts.h"
#include "collector/cupti/graphs.h"
#include "collector/cupti/session.h"
#include "collector/log.h"

// How long it is waited for when it has set CUPTI up and enabled nothing, or has yet to flush.
#define UNDECIDED_NS SECOND
#define HAND_OVER_WAIT_NS (3 * SECOND)
enum { LISTENINGS_LIMIT = 32, KINDS_LIMIT = 64 };

// Changed by its calls, which it does not make at once. The control thread reads this only while
// they are kept waiting.
static struct setup {
    CUpti_SubscriberHandle own_handle, handle;
    CUpti_CallbackFunc callback;
    void *data;
    CUpti_TimestampCallbackFunc clock;
    CUpti_BuffersCallbackRequestFunc lend;
    CUpti_BuffersCallbackCompleteFunc take_back;
    size_t listening_count;
    struct listening {
        bool on;
        CUpti_CallbackDomain domain;
        CUpti_CallbackId id;
    } listenings[LISTENINGS_LIMIT];
} setup;

static atomic_int claims_under_way, lasting_subscribers;
static atomic_bool follows_calls, recording, settled = true, has_set_up, suspended, we_use_cupti;
static _Atomic uint64_t kinds, last_call_ns;

static _Thread_local struct {
    bool inside, claims, was_active, was_settled;
} call __attribute__((tls_model("initial-exec")));

static void tell_control(void) {
    if (state_phase() == PHASE_RUNNING)
        control_meet_rival(clock_now_ns() + HAND_OVER_WAIT_NS);
}

// It announces itself before it looks for us, and we do the same, so one always sees the other.
bool rival_enter(const char *function, bool claims) {
    if (threads_local.ours || call.inside || state_phase() == PHASE_OFF)
        return false;
    log_print(LOG_DEBUG, "the job calls %s", function);
    call.inside = true;
    call.claims = claims;
    call.was_active = rival_is_active();
    if (claims) {
        // Its call may attach CUPTI, and our hand-over may detach it.
        starts_enter();
        atomic_fetch_add(&claims_under_way, 1);
        if (!call.was_active || we_use_cupti || suspended)
            tell_control();
        call.was_active = true;
        has_set_up = true;
        graphs_expose();
        call.was_settled = atomic_exchange(&settled, false);
    }
    return true;
}

void rival_subscribed(CUpti_SubscriberHandle handle, CUpti_CallbackFunc callback, void *data) {
    setup.own_handle = setup.handle = handle;
    setup.callback = callback;
    setup.data = data;
}

void rival_subscribed_for_good(CUpti_SubscriberHandle handle, CUpti_CallbackFunc callback,
                               void *data) {
    rival_subscribed(handle, callback, data);
    lasting_subscribers++;
}

void rival_unsubscribed(void) {
    if (lasting_subscribers)
        lasting_subscribers--;
    rival_subscribed(NULL, NULL, NULL);
    setup.listening_count = 0;
    follows_calls = false;
    settled = !recording;
}

CUpti_SubscriberHandle rival_handle(CUpti_SubscriberHandle its_own) {
    return call.inside && its_own == setup.own_handle ? setup.handle : its_own;
}

// A subscriber that only hears of contexts and the like can do without them for a while.
void rival_listened(bool on, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    bool is_of_calls = domain != CUPTI_CB_DOMAIN_RESOURCE && domain != CUPTI_CB_DOMAIN_STATE;
    size_t place = 0;
    while (place < setup.listening_count &&
           (setup.listenings[place].domain != domain || setup.listenings[place].id != id))
        place++;
    if (is_of_calls || place == LISTENINGS_LIMIT) {
        follows_calls = follows_calls || on || !is_of_calls;
        return;
    }
    setup.listenings[place] = (struct listening){on, domain, id};
    setup.listening_count += place == setup.listening_count;
}

// It has stopped once it disables kernels, even if it leaves some lesser kind of record on.
void rival_enabled(CUpti_ActivityKind kind, bool on) {
    uint64_t bit = UINT64_C(1) << kind % KINDS_LIMIT;
    kinds = on ? kinds | bit : kinds & ~bit;
    if (on || !kinds || kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ||
        kind == CUPTI_ACTIVITY_KIND_KERNEL)
        recording = on;
}

void rival_set_clock(CUpti_TimestampCallbackFunc clock) {
    setup.clock = clock;
}

void rival_set_buffers(CUpti_BuffersCallbackRequestFunc lend,
                       CUpti_BuffersCallbackCompleteFunc take_back) {
    setup.lend = lend;
    setup.take_back = take_back;
}

// torch.profiler does this last of all, so by itself it is no sign of more to come.
void rival_set_attribute(void) {
    settled = call.was_settled;
}

void rival_flushed(void) {
    if (!recording)
        settled = true;
}

static void undo_setup(void) {
    if (setup.handle)
        CUPTI_CALL(cuptiUnsubscribe, setup.handle);
    for (unsigned kind = 0; kind < KINDS_LIMIT; kind++)
        if (kinds >> kind & 1)
            CUPTI_CALL(cuptiActivityDisable, (CUpti_ActivityKind)kind);
}

bool rival_spare_graphs(void) {
    bool spares = cupti_session_may_have_altered_graphs() && !cupti_session_may_finalize();
    if (spares)
        undo_setup();
    return spares;
}

void rival_finalized(bool was_spared) {
    if (!was_spared)
        cupti_session_note_finalized();
    setup = (struct setup){0};
    kinds = 0;
    lasting_subscribers = 0;
    follows_calls = recording = has_set_up = false;
    settled = true;
}

void rival_leave(void) {
    if (call.was_active)
        last_call_ns = clock_now_ns();
    if (call.claims) {
        atomic_fetch_sub(&claims_under_way, 1);
        starts_leave();
    }
    // A window that the job opens next must find CUPTI free.
    if (call.was_active && !rival_is_active())
        tell_control();
    call.inside = false;
}

bool rival_is_recording(void) {
    return follows_calls || recording || lasting_subscribers;
}

bool rival_is_active(void) {
    return claims_under_way || rival_is_recording() ||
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

// It may never have registered buffers, so the flush may fail.
void rival_suspend(void) {
    if (!atomic_exchange(&has_set_up, false))
        return;
    cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    undo_setup();
    if (cupti_session_may_finalize())
        cupti_session_finalize();
    suspended = true;
}

bool rival_is_suspended(void) {
    return suspended;
}

static uint64_t default_clock_ns(void) {
    return clock_read_ns(CLOCK_REALTIME);
}

static void subscribe_again(void) {
    if (!CUPTI_CALL(cuptiSubscribe, &setup.handle, setup.callback, setup.data))
        return;
    for (size_t i = 0; i < setup.listening_count; i++) {
        const struct listening *it = &setup.listenings[i];
        if (it->id == RIVAL_WHOLE_DOMAIN)
            CUPTI_CALL(cuptiEnableDomain, it->on, setup.handle, it->domain);
        else
            CUPTI_CALL(cuptiEnableCallback, it->on, setup.handle, it->domain, it->id);
    }
}

void rival_restore(bool finalized) {
    if (setup.handle)
        subscribe_again();
    if (setup.clock || !finalized)
        CUPTI_CALL(cuptiActivityRegisterTimestampCallback,
                   setup.clock ? setup.clock : default_clock_ns);
    if (setup.lend)
        CUPTI_CALL(cuptiActivityRegisterCallbacks, setup.lend, setup.take_back);
    for (unsigned kind = 0; kind < KINDS_LIMIT; kind++)
        if (kinds >> kind & 1)
            CUPTI_CALL(cuptiActivityEnable, (CUpti_ActivityKind)kind);
    suspended = false;
}
