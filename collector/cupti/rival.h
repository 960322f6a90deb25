// Another profiler in the process, as its calls to CUPTI show it. CUPTI serves one client at a
// time, and the job's own comes first: we let go before its call goes through, and take CUPTI back
// once it is done. It may leave itself set up for next time, as torch.profiler does; all of that is
// noted, undone while we need CUPTI, and put back before its next call.
#ifndef GPUSHIM_COLLECTOR_CUPTI_RIVAL_H
#define GPUSHIM_COLLECTOR_CUPTI_RIVAL_H

#include "collector/cupti/library.h"

#define RIVAL_WHOLE_DOMAIN UINT32_MAX

// The job's threads: rival_enter, the real function, what that did if it succeeded, rival_leave.
// `claims` is false for a call that can do us no harm. False for our own calls, and nested ones.
bool rival_enter(const char *function, bool claims);
void rival_subscribed(CUpti_SubscriberHandle handle, CUpti_CallbackFunc callback, void *data);
// From CUDA 13.2 on, such a subscription holds buffers, settings and kinds of its own, and may be
// one of several. We could not put it back, so it keeps CUPTI until it ends.
void rival_subscribed_for_good(CUpti_SubscriberHandle handle, CUpti_CallbackFunc callback,
                               void *data);
void rival_unsubscribed(void);
void rival_listened(bool on, CUpti_CallbackDomain domain, CUpti_CallbackId id);
void rival_enabled(CUpti_ActivityKind kind, bool on);
void rival_set_clock(CUpti_TimestampCallbackFunc clock);
void rival_set_buffers(CUpti_BuffersCallbackRequestFunc lend,
                       CUpti_BuffersCallbackCompleteFunc take_back);
void rival_set_attribute(void);
void rival_flushed(void);
// Before its cuptiFinalize. True if that would make graphs fault because of us: its set-up has then
// been undone instead, and the call must not be made.
bool rival_spare_graphs(void);
void rival_finalized(bool was_spared);
void rival_leave(void);

// The handle that CUPTI knows it by, which changes when its subscription is put back.
CUpti_SubscriberHandle rival_handle(CUpti_SubscriberHandle its_own);

// Any thread. Whether it is at work, and not merely about to begin or to end.
bool rival_is_recording(void);

// The rest is for the control thread.

// Whether it is using CUPTI, or may be about to; and when it last called.
bool rival_is_active(void);
uint64_t rival_last_call_ns(void);

// Announces that we use CUPTI, so that its calls wait for us. False if it is active.
bool rival_keep_out(void);
void rival_let_in(void);

// In a quiet moment: delivers its last records to it, and undoes what it has left set up.
void rival_suspend(void);
bool rival_is_suspended(void);
// Puts back what it had set up, and CUPTI's own clock if ours was not `finalized` away.
void rival_restore(bool finalized);

#endif
