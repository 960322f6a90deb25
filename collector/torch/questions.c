#include "collector/torch/questions.h"

#include <pthread.h>
#include <string.h>

#include "collector/torch/python.h"

static bool has_python;

static void find_python(void) {
    has_python = (python.Py_GetVersion || python_find_entrance()) && python.Py_IsInitialized();
}

// With the GIL, which also keeps two threads from looking at once.
static bool has_started_cuda(void) {
    static bool found;
    found = found || python_find(&(const char *){NULL});
    struct object *started = found ? python_global("torch.cuda", "_initialized") : NULL;
    return started && python.PyLong_AsLong(started) == 1;
}

// A new reference, or NULL. The functions are PyTorch's own C ones, so no Python code runs.
static struct object *ask(const char *name, const char *format, unsigned argument) {
    struct object *function = has_started_cuda() ? python_global("torch._C", name) : NULL;
    return function ? python.PyObject_CallFunction(function, format, argument) : NULL;
}

static bool with_gil(bool (*question)(void *), void *context) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_python);
    if (!has_python || !python.Py_IsInitialized())
        return false;
    int before = python.PyGILState_Ensure();
    bool answer = question(context);
    if (python.PyErr_Clear)
        python.PyErr_Clear();
    python.PyGILState_Release(before);
    return answer;
}

static bool ask_if_capturing(void *unused) {
    (void)unused;
    struct object *answer = ask("_cuda_isCurrentStreamCapturing", NULL, 0);
    if (!answer)
        return false;
    bool capturing = python.PyLong_AsLong(answer) == 1;
    python.Py_DecRef(answer);
    return capturing;
}

bool questions_is_capturing(void) {
    return with_gil(ask_if_capturing, NULL);
}

static bool has_native_allocator(void) {
    struct object *backend = ask("_cuda_getAllocatorBackend", NULL, 0);
    if (!backend)
        return false;
    const char *name = python_text(backend);
    bool is_native = name && !strcmp(name, "native");
    python.Py_DecRef(backend);
    return is_native;
}

static bool read_current(struct object *statistics, const char *name, uint64_t *bytes) {
    const char *const keys[] = {name, "all", "current"};
    for (size_t i = 0; statistics && i < sizeof keys / sizeof *keys; i++)
        statistics = python.PyDict_GetItemString(statistics, keys[i]);
    long value = statistics ? python.PyLong_AsLong(statistics) : -1;
    *bytes = (uint64_t)value;
    return value >= 0;
}

struct device_totals {
    unsigned device;
    struct tensor_totals *totals;
};

static bool ask_for_totals(void *context) {
    const struct device_totals *of = context;
    struct object *statistics =
        has_native_allocator() ? ask("_cuda_memoryStats", "I", of->device) : NULL;
    if (!statistics)
        return false;
    bool known = read_current(statistics, "allocated_bytes", &of->totals->allocated_bytes) &&
                 read_current(statistics, "reserved_bytes", &of->totals->reserved_bytes);
    python.Py_DecRef(statistics);
    return known;
}

bool questions_totals(unsigned device, struct tensor_totals *totals) {
    return with_gil(ask_for_totals, &(struct device_totals){device, totals});
}
