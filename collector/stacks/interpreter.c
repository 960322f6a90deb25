#include "collector/stacks/interpreter.h"

#include "collector/base/bell.h"
#include "collector/base/clock.h"
#include "collector/log.h"
#include "collector/stacks/objects.h"
#include "collector/state.h"

#define READERS_WAIT_NS SECOND

enum finding { UNFOUND, SEARCHING, READABLE, UNREADABLE };
enum { TAKES_NO_ARGUMENTS = 4 };

struct method {
    const char *name;
    void *(*function)(void *, void *);
    int flags;
    const char *help;
};

// All but the last are in Python's stable ABI, or have been there since 3.7.
#define PYTHON_SYMBOLS(S)                                                                   \
    S(const char *(*version)(void), version, Py_GetVersion)                                 \
    S(int (*is_running)(void), is_running, Py_IsInitialized)                                \
    S(const char *(*own_state)(void), own_state, PyGILState_GetThisThreadState)             \
    S(int (*holds_gil)(void), holds_gil, PyGILState_Check)                                  \
    S(int (*call_later)(int (*)(void *), void *), call_later, Py_AddPendingCall)            \
    S(void *(*import)(const char *), import, PyImport_ImportModule)                         \
    S(void *(*wrap)(struct method *, void *, void *), wrap, PyCFunction_NewEx)              \
    S(void *(*call)(void *, const char *, const char *, ...), call, PyObject_CallMethod)    \
    S(void *(*truth)(long), truth, PyBool_FromLong)                                         \
    S(void (*release)(void *), release, Py_DecRef)                                          \
    S(int (*error_is)(void *), error_is, PyErr_ExceptionMatches)                            \
    S(void (*clear_error)(void), clear_error, PyErr_Clear)                                  \
    S(void **ordinary_error, ordinary_error, PyExc_Exception)                               \
    S(const char *(*main)(void), main, PyInterpreterState_Main)                             \
    S(const char *(*first_state)(const char *), first_state, PyInterpreterState_ThreadHead) \
    S(const char *code_type, code_type, PyCode_Type)

// Constant once `finding` is past SEARCHING.
static struct {
#define DECLARE(declaration, member, symbol) declaration;
    PYTHON_SYMBOLS(DECLARE)
    const struct python_layout *layout;
    const struct object *object;
    bool object_is_alone; // it holds no code of the job's
    char version_text[24];
} python;

static _Atomic(enum finding) finding;
static atomic_size_t objects_at_search = SIZE_MAX;
static atomic_int readers;
static atomic_bool exit_watched, ending;

static bool fill(struct elf_object elf, void *member, const char *symbol) {
    void *address = libc_lookup_in(elf, symbol);
    memcpy(member, &address, sizeof address);
    return address != NULL;
}

static bool has_python(const struct loaded_object *object, void *found) {
    *(struct loaded_object *)found = *object;
    return libc_lookup_in(object->elf, "Py_GetVersion") != NULL;
}

static enum finding search(void) {
    struct loaded_object loaded;
    uint16_t id = loader_each(has_python, &loaded) ? objects_add(loaded.start) : 0;
    if (!id)
        return UNFOUND;
    bool complete = true;
#define FILL(declaration, member, symbol) complete &= fill(loaded.elf, &python.member, #symbol);
    PYTHON_SYMBOLS(FILL)
    const char *version = python.version();
    size_t size = strcspn(version, " ");
    memcpy(python.version_text, version, size < sizeof python.version_text ? size : 0);
    python.object = objects_at(id);
    const char *slash = strrchr(python.object->path, '/');
    python.object_is_alone =
        slash && (libc_starts_with(slash, "/python") || libc_starts_with(slash, "/libpython"));
    const char *runtime = libc_lookup_in(loaded.elf, "_PyRuntime");
    python.layout = complete ? python_layout_for(version, python.code_type, runtime) : NULL;
    return python.layout ? READABLE : UNREADABLE;
}

// An interpreter that is loaded late shows itself as a new object on some stack.
__attribute__((noinline)) static bool search_if_due(void) {
    size_t count = objects_count();
    if (atomic_load(&objects_at_search) != count &&
        atomic_compare_exchange_strong(&finding, &(enum finding){UNFOUND}, SEARCHING)) {
        loader_enter();
        atomic_store(&objects_at_search, count);
        atomic_store(&finding, search());
        loader_leave();
    }
    return atomic_load(&finding) == READABLE;
}

// As Python ends, it frees the frames of its daemon threads, though they may be in CUDA just then
// without the GIL. Its atexit functions run before that, and this one sees the readers out. A
// child of fork has their count, but not them.
static void *before_python_ends(void *self, void *arguments) {
    (void)self, (void)arguments;
    atomic_store(&ending, true);
    uint64_t deadline_ns = clock_now_ns() + READERS_WAIT_NS;
    while (state_is_alive() && atomic_load(&readers) && clock_now_ns() < deadline_ns)
        bell_sleep(100 * MICROSECOND);
    return python.truth(0);
}

// Python's main thread runs this, at the latest just before its atexit functions.
static int watch_exit(void *unused) {
    (void)unused;
    static struct method method = {"gpushim_stacks", before_python_ends, TAKES_NO_ARGUMENTS, NULL};
    void *module = python.import("atexit");
    void *function = module ? python.wrap(&method, NULL, NULL) : NULL;
    void *result = function ? python.call(module, "register", "O", function) : NULL;
    python.release(result);
    python.release(function);
    python.release(module);
    if (result)
        return 0;
    atomic_store(&exit_watched, false);
    // A signal's handler may have run during the import, and asked for the job to end.
    if (!python.error_is(*python.ordinary_error))
        return -1;
    python.clear_error();
    return 0;
}

static bool enter_other_thread(struct python_thread *thread) {
    atomic_fetch_add(&readers, 1);
    thread->state = !atomic_load(&ending) && python.is_running() ? python.own_state() : NULL;
    if (!thread->state)
        atomic_fetch_sub(&readers, 1);
    else if (!atomic_load(&exit_watched) && !python.holds_gil() &&
             !atomic_exchange(&exit_watched, true) && python.call_later(watch_exit, NULL) != 0)
        atomic_store(&exit_watched, false);
    return thread->state != NULL;
}

bool interpreter_enter(struct python_thread *thread, bool is_first) {
    if ((atomic_load(&finding) != READABLE && !search_if_due()) ||
        !atomic_load(&python.object->loaded))
        return false;
    thread->layout = python.layout;
    if (!is_first)
        return enter_other_thread(thread);
    thread->state = python.is_running() ? python.own_state() : NULL;
    return thread->state != NULL;
}

void interpreter_leave(bool is_first) {
    if (!is_first)
        atomic_fetch_sub(&readers, 1);
}

bool interpreter_threads(struct python_threads *threads) {
    if ((atomic_load(&finding) != READABLE && !search_if_due()) ||
        !atomic_load(&python.object->loaded) || !python.is_running())
        return false;
    *threads = (struct python_threads){python.layout, python.code_type, python.main(), NULL};
    if (threads->interpreter && python.layout->minor > 10)
        threads->first_state = python.first_state(threads->interpreter);
    return threads->first_state || python.layout->minor == 10;
}

bool interpreter_is(uint16_t object) {
    return atomic_load(&finding) == READABLE && python.object_is_alone &&
           objects_at(object)->start == python.object->start;
}

void interpreter_warn(void) {
    static bool warned;
    if (warned || atomic_load(&finding) != UNREADABLE)
        return;
    warned = true;
    log_warn("stacks have only native frames: those of this Python (%s) cannot be read; "
             "releases of CPython 3.10 to 3.14 can, unless they are free-threaded",
             python.version_text);
}
