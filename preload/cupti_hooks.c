// Hooks on the CUPTI functions by which another profiler in the job takes CUPTI and gives it up.
#include <cupti_activity.h>
#include <cupti_callbacks.h>

#include "collector/cupti/rival.h"
#include "preload/driver_hooks.h"
#include "preload/effects.h"
#include "preload/runtime_hooks.h"

#define CUPTI_LIBRARY "libcupti.so"

// F(name, claims, (parameters), (arguments), after)
// clang-format off
#define CUPTI_TABLE(F) \
    F(cuptiSubscribe, true, (CUpti_SubscriberHandle *s, CUpti_CallbackFunc f, void *d), (s, f, d), \
      rival_subscribed(*s, f, d)) \
    F(cuptiSubscribe_v2, true, \
      (CUpti_SubscriberHandle *s, CUpti_CallbackFunc f, void *d, CUpti_SubscriberParams *p), \
      (s, f, d, p), rival_subscribed_for_good(*s, f, d)) \
    F(cuptiUnsubscribe, true, (CUpti_SubscriberHandle s), (rival_handle(s)), rival_unsubscribed()) \
    F(cuptiEnableCallback, true, \
      (uint32_t on, CUpti_SubscriberHandle s, CUpti_CallbackDomain d, CUpti_CallbackId id), \
      (on, rival_handle(s), d, id), rival_listened(on, d, id)) \
    F(cuptiEnableDomain, true, (uint32_t on, CUpti_SubscriberHandle s, CUpti_CallbackDomain d), \
      (on, rival_handle(s), d), rival_listened(on, d, RIVAL_WHOLE_DOMAIN)) \
    F(cuptiEnableAllDomains, true, (uint32_t on, CUpti_SubscriberHandle s), (on, rival_handle(s)), \
      rival_listened(on, CUPTI_CB_DOMAIN_DRIVER_API, RIVAL_WHOLE_DOMAIN)) \
    F(cuptiGetCallbackState, true, \
      (uint32_t *on, CUpti_SubscriberHandle s, CUpti_CallbackDomain d, CUpti_CallbackId id), \
      (on, rival_handle(s), d, id), ) \
    F(cuptiActivityRegisterCallbacks, true, \
      (CUpti_BuffersCallbackRequestFunc lend, CUpti_BuffersCallbackCompleteFunc take_back), \
      (lend, take_back), rival_set_buffers(lend, take_back)) \
    F(cuptiActivityRegisterTimestampCallback, true, (CUpti_TimestampCallbackFunc f), (f), \
      rival_set_clock(f)) \
    F(cuptiActivitySetAttribute, true, (CUpti_ActivityAttribute a, size_t *n, void *v), (a, n, v), \
      rival_set_attribute()) \
    F(cuptiActivityEnable, true, (CUpti_ActivityKind k), (k), rival_enabled(k, true)) \
    F(cuptiActivityEnableAndDump, true, (CUpti_ActivityKind k), (k), rival_enabled(k, true)) \
    F(cuptiActivityDisable, true, (CUpti_ActivityKind k), (k), rival_enabled(k, false)) \
    F(cuptiActivityFlushAll, false, (uint32_t flag), (flag), rival_flushed()) \
    F(cuptiFinalize, true, (void), (), rival_finalized(is_spared))
// clang-format on

#define INDEX(name, ...) INDEX_##name,
enum { INDEX_BEFORE_FIRST = RUNTIME_HOOKS_LIMIT - 1, CUPTI_TABLE(INDEX) INDEX_LIMIT };
_Static_assert((int)INDEX_LIMIT <= (int)NCCL_HOOKS_FIRST, "each hook has a target");

#define WRAPPER(wrapper, name, find_real, claims, parameters, arguments, after)       \
    static CUptiResult wrapper parameters {                                           \
        __typeof__(name) *real = find_real;                                           \
        if (!real)                                                                    \
            return CUPTI_ERROR_NOT_INITIALIZED;                                       \
        if (!rival_enter(#name, claims))                                              \
            return real arguments;                                                    \
        bool is_spared = INDEX_##name == INDEX_cuptiFinalize && rival_spare_graphs(); \
        CUptiResult result = is_spared ? CUPTI_SUCCESS : real arguments;              \
        if (result == CUPTI_SUCCESS) {                                                \
            after;                                                                    \
        }                                                                             \
        rival_leave();                                                                \
        return result;                                                                \
    }

// As with the runtime, two versions of CUPTI can share a process.
#define LINKED(name) \
    runtime_hooks_target(INDEX_##name, #name, CUPTI_LIBRARY, __builtin_return_address(0)).function
#define HOOK(name, claims, parameters, ...)                                                    \
    static _Atomic(void *) reals_##name[ROUTES];                                               \
    WRAPPER(link_##name, name, LINKED(name), claims, parameters, __VA_ARGS__)                  \
    WRAPPER(handed_##name, name, atomic_load(&reals_##name[ROUTE_HANDED]), claims, parameters, \
            __VA_ARGS__)                                                                       \
    WRAPPER(handed_again_##name, name, atomic_load(&reals_##name[ROUTE_HANDED_AGAIN]), claims, \
            parameters, __VA_ARGS__)                                                           \
    EXPORTED CUptiResult export_##name parameters __asm__(#name)                               \
        __attribute__((alias("link_" #name)));
CUPTI_TABLE(HOOK)

#define ROW(function, ...)                                            \
    {.symbol = #function,                                             \
     .library = CUPTI_LIBRARY,                                        \
     .wrappers = {(void *)link_##function, (void *)handed_##function, \
                  (void *)handed_again_##function},                   \
     .reals = reals_##function},
const struct driver_hook cupti_hooks[] = {CUPTI_TABLE(ROW)};
const size_t cupti_hook_count = sizeof cupti_hooks / sizeof *cupti_hooks;
