#include "collector/torch/adapter.h"

#include <stdlib.h>

#include "collector/base/clock.h"
#include "collector/base/loader.h"
#include "collector/base/workers.h"
#include "collector/log.h"
#include "collector/state.h"
#include "collector/torch/libtorch.h"
#include "collector/torch/modules.h"
#include "collector/torch/operators.h"
#include "collector/torch/python.h"

#define MAIN_THREAD_WAIT_NS (20 * MILLISECOND)
#define RETRY_NS SECOND
#define WINDOW_WAIT_NS (500 * MILLISECOND)

// The oldest and the newest PyTorch 2 that the adapter has been run with.
enum { OLDEST_MINOR = 1, NEWEST_MINOR = 16 };

static _Atomic(enum detail) wanted, applied;
static atomic_bool refused, main_thread_asked, stand_in_running;
static _Atomic uint64_t wanted_since_ns;
static bool has_python;

static bool is_behind(void) {
    return !atomic_load(&refused) && atomic_load(&wanted) != atomic_load(&applied);
}

static bool is_known(const char *version) {
    if (version[0] != '2' || version[1] != '.')
        return false;
    long minor = strtol(version + 2, NULL, 10);
    return minor >= OLDEST_MINOR && minor <= NEWEST_MINOR;
}

static bool refuse(const char *what, const char *version) {
    log_warn("%s %.40s is not supported (PyTorch 2.%d to 2.%d on CPython 3.10 to 3.14 are); "
             "recording no operators or modules",
             what, version, OLDEST_MINOR, NEWEST_MINOR);
    atomic_store(&refused, true);
    return false;
}

// False without a refusal means that PyTorch has not been imported yet.
static bool find_pytorch(void) {
    const char *version = NULL;
    if (!python_find(&version))
        return refuse("Python", version);
    version = python_text(python_global("torch.version", "__version__"));
    if (!version || !python_global("torch", "nn") || !python_global("torch", "autograd"))
        return false;
    if (!is_known(version))
        return refuse("PyTorch", version);
    return (libtorch_find() && modules_find()) || refuse("this build of PyTorch", version);
}

static void catch_up(void) {
    static bool found;
    if (!state_is_alive() || !is_behind() || (!found && !(found = find_pytorch())))
        return;
    enum detail detail = atomic_load(&wanted);
    modules_follow(detail != DETAIL_NONE);
    operators_follow(detail);
    atomic_store(&applied, detail);
}

static int on_main_thread(void *unused) {
    (void)unused;
    atomic_store(&main_thread_asked, false);
    if (python.Py_IsInitialized())
        catch_up();
    return 0;
}

void adapter_catch_up(void) {
    if (!is_behind() || !python.Py_IsInitialized())
        return;
    int before = python.PyGILState_Ensure();
    catch_up();
    python.PyGILState_Release(before);
}

static void stand_in_for_main_thread(void *unused) {
    (void)unused;
    adapter_catch_up();
    atomic_store(&stand_in_running, false);
}

void adapter_prepare(void) {
    has_python = python_find_entrance();
}

// PyTorch's own cost of telling of each operator is most of the adapter's, so outside windows that
// is asked for only where the forward stacks need it.
static enum detail detail_for(unsigned tracing) {
    if (tracing & RECORDS_SHAPES)
        return DETAIL_SHAPES;
    if (tracing & RECORDS_OPS)
        return DETAIL_OPERATORS;
    if (!state_records(RECORDS_OPS))
        return DETAIL_NONE;
    return (tracing | state.settings.record) & RECORDS_STACKS ? DETAIL_OPERATORS : DETAIL_MODULES;
}

void adapter_follow(unsigned tracing) {
    enum detail detail = detail_for(tracing);
    if (!has_python || atomic_load(&wanted) == detail || !python.Py_IsInitialized())
        return;
    atomic_store(&wanted_since_ns, clock_now_ns());
    atomic_store(&wanted, detail);
    if (!atomic_exchange(&main_thread_asked, true) &&
        python.Py_AddPendingCall(on_main_thread, NULL) != 0)
        atomic_store(&main_thread_asked, false);
    bell_ring(&state.control_bell);
}

bool adapter_is_ready(void) {
    return !is_behind() || clock_now_ns() > atomic_load(&wanted_since_ns) + WINDOW_WAIT_NS;
}

static bool is_pytorch_loaded(void) {
    loader_enter();
    bool loaded = loader_find_name("libtorch_python.", &(struct loaded_object){0});
    loader_leave();
    return loaded;
}

// The main thread may be waiting for the threads that do the work, or import PyTorch only later.
uint64_t adapter_tick(void) {
    static const struct worker stand_in = {WORKER_PREFIX "torch", stand_in_for_main_thread, NULL,
                                           false};
    static uint64_t tried_ns;
    if (!is_behind())
        return NEVER;
    uint64_t since_ns = atomic_load(&wanted_since_ns), now_ns = clock_now_ns();
    uint64_t due_ns = tried_ns < since_ns ? since_ns + MAIN_THREAD_WAIT_NS : tried_ns + RETRY_NS;
    if (now_ns < due_ns)
        return due_ns;
    if (is_pytorch_loaded() && !atomic_exchange(&stand_in_running, true) &&
        !workers_start(&stand_in))
        atomic_store(&stand_in_running, false);
    tried_ns = now_ns;
    return now_ns + RETRY_NS;
}
