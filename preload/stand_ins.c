// Makes the callbacks from the table. A call is dealt with wholly as it returns, so one that is
// under way as CUPTI is switched leaves nothing behind. They never wait at the gate, since CUPTI
// may be holding a lock, and call the driver only during a capture.
#include "collector/cuda/driver_table.h"

#include <cupti_driver_cbid.h>
#include <generated_cuda_meta.h>

#include "collector/cupti/records.h"
#include "collector/cupti/session.h"
#include "preload/effects.h"
#include "preload/stand_ins.h"

// EACH(F, a, b) is F(a) F(b), for up to 11.
#define EACH(F, ...) EACH_PICK(__VA_ARGS__, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, )(F, __VA_ARGS__)
#define EACH_PICK(a, b, c, d, e, f, g, h, i, j, k, count, ...) EACH_##count
#define EACH_1(F, first) F(first)
#define EACH_2(F, first, ...) F(first) EACH_1(F, __VA_ARGS__)
#define EACH_3(F, first, ...) F(first) EACH_2(F, __VA_ARGS__)
#define EACH_4(F, first, ...) F(first) EACH_3(F, __VA_ARGS__)
#define EACH_5(F, first, ...) F(first) EACH_4(F, __VA_ARGS__)
#define EACH_6(F, first, ...) F(first) EACH_5(F, __VA_ARGS__)
#define EACH_7(F, first, ...) F(first) EACH_6(F, __VA_ARGS__)
#define EACH_8(F, first, ...) F(first) EACH_7(F, __VA_ARGS__)
#define EACH_9(F, first, ...) F(first) EACH_8(F, __VA_ARGS__)
#define EACH_10(F, first, ...) F(first) EACH_9(F, __VA_ARGS__)
#define EACH_11(F, first, ...) F(first) EACH_10(F, __VA_ARGS__)
#define MEMBER(declaration) declaration;
#define LOCAL(name) __attribute__((unused)) __typeof__(given->name) name = given->name;

// CUPTI gives the kernel's name, which saves asking the driver.
#undef LAUNCHED
#define LAUNCHED(stream, function, x, y, z) \
    call_launched(&call, STREAM(stream), NULL, (uint64_t)(x) * (uint64_t)(y) * (uint64_t)(z))

struct stand_in {
    struct api api;
    bool is_work;
    struct call (*effects)(struct call call, const void *parameters); // or NULL
};

// CUPTI lays a call's parameters out as a struct, in their order.
#define EFFECTS(symbol, null_stream, parameters, arguments, before, after)           \
    static struct call effects_of_##symbol(struct call call, const void *laid_out) { \
        const struct { EACH(MEMBER, LISTED parameters) } *given = laid_out;          \
        _Static_assert(sizeof *given == sizeof(symbol##_params), #symbol);           \
        EACH(LOCAL, LISTED arguments)                                                \
        __attribute__((unused)) CUstream usual = null_stream;                        \
        before;                                                                      \
        if (call.status == CUDA_SUCCESS) {                                           \
            after;                                                                   \
        }                                                                            \
        return call;                                                                 \
    }
#define ONE(name, suffix, since, category, passage, ...) \
    EFFECTS(name##suffix, CU_STREAM_LEGACY, __VA_ARGS__)
#define TWO(twin, twin_since, name, suffix, since, category, passage, ...) \
    EFFECTS(name##suffix, CU_STREAM_LEGACY, __VA_ARGS__)                   \
    EFFECTS(name##suffix##twin, CU_STREAM_PER_THREAD, __VA_ARGS__)
DRIVER_WORK(ONE, TWO)
DRIVER_EVENTS(ONE, TWO)
#undef ONE
#undef TWO

// Allocations and waits are recorded only as calls: a ledger that began late would be wrong.
#define ROW(symbol, name, category, is_work, effects) \
    [CUPTI_DRIVER_TRACE_CBID_##symbol] =              \
        &(struct stand_in){{#name, CALL_##category, PASSAGE_FREE, 0}, is_work, effects},
#define WORK(name, suffix, since, category, ...) \
    ROW(name##suffix, name, category, true, effects_of_##name##suffix)
#define EVENT(name, suffix, since, category, ...) \
    ROW(name##suffix, name, category, false, effects_of_##name##suffix)
#define BARE(name, suffix, since, category, ...) ROW(name##suffix, name, category, false, NULL)
#define BOTH(ONE, twin, name, suffix, ...) \
    ONE(name, suffix, __VA_ARGS__) ONE(name, suffix##twin, __VA_ARGS__)
#define WORKS(twin, twin_since, ...) BOTH(WORK, twin, __VA_ARGS__)
#define EVENTS(twin, twin_since, ...) BOTH(EVENT, twin, __VA_ARGS__)
#define BARES(twin, twin_since, ...) BOTH(BARE, twin, __VA_ARGS__)
static struct stand_in *const stand_ins[NEWER_CALLBACKS_LIMIT] = {
    DRIVER_WORK(WORK, WORKS) DRIVER_EVENTS(EVENT, EVENTS) DRIVER_MEMORY(BARE, BARES)
        DRIVER_WAITS(BARE, BARES) DRIVER_CAPTURES(BARE, BARES)};

static atomic_bool saw_free;

static void follow_capture(const struct call *call) {
    if (!__builtin_strstr(call->api->name, "Begin"))
        contexts_capture_ended();
    else if (call->status == CUDA_SUCCESS)
        contexts_capture_began();
}

static void on_return(struct stand_in *stand_in, const CUpti_CallbackData *data) {
    struct call call;
    uint64_t start_ns = *data->correlationData;
    bool saw_entry = state.start_ns <= start_ns && start_ns <= clock_now_ns();
    if (!saw_entry || !call_enter(&call, &stand_in->api, CALL_FRAME))
        return;
    call.thread->driver.start_ns = start_ns;
    if (stand_in->is_work)
        call_correlate(cupti_records_widen(data->correlationId));
    call_returned(&call, (int)*(const CUresult *)data->functionReturnValue);
    if (stand_in->effects && data->functionParams)
        call = stand_in->effects(call, data->functionParams);
    if (call.api->category == CALL_LAUNCH && call.status == CUDA_SUCCESS)
        call.name = names_intern(data->symbolName, NAME_OF_CODE);
    else if (call.api->category == CALL_CAPTURE)
        follow_capture(&call);
    else if (call.api->category == CALL_FREE)
        saw_free = true;
    call_leave(&call);
}

static void on_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                    const void *about) {
    (void)unused;
    const CUpti_CallbackData *data = about;
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API || id >= NEWER_CALLBACKS_LIMIT || !stand_ins[id])
        return;
    if (data->callbackSite == CUPTI_API_ENTER)
        *data->correlationData = clock_now_ns();
    else
        on_return(stand_ins[id], data);
}

void stand_ins_install(void) {
    static CUpti_CallbackId ids[NEWER_CALLBACKS_LIMIT];
    size_t count = 0;
    for (CUpti_CallbackId id = 0; id < NEWER_CALLBACKS_LIMIT; id++)
        if (stand_ins[id])
            ids[count++] = id;
    cupti_session_listen_with((struct cupti_listener){on_call, ids, count});
}

bool stand_ins_saw_free(void) {
    return atomic_exchange(&saw_free, false);
}
