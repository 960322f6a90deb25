#include "collector/torch/modules.h"

#include "collector/base/clock.h"
#include "collector/torch/backward.h"
#include "collector/torch/lineage.h"
#include "collector/torch/paths.h"

// PyMethodDef, with METH_VARARGS | METH_KEYWORDS; and PyMethodDescrObject.
enum { TAKES_TUPLE_AND_KEYWORDS = 3 };
struct method {
    const char *name;
    struct object *(*call)(struct object *self, struct object *arguments, struct object *keywords);
    int flags;
    const char *help;
};
struct descriptor {
    struct object object, *type, *name, *qualified_name;
    const struct method *method;
};

static struct object *call_impl;
static python_vectorcall *real_call_impl;
static struct descriptor *run_backward;
static const struct method *real_run_backward;
static struct method our_run_backward;

// Lives in the frame of the call, so it is right however threads and greenlets take turns.
struct forward {
    struct open_run run;
    uint32_t outer_module, depth;
    bool is_phase;
};

static void enter_module(struct work *work, struct object *module, struct forward *forward) {
    struct module_call *call = &forward->run.call;
    lineage_settle(work);
    *call = paths_name(module, work->call != 0);
    call->parent = work->call;
    lineage_add_call(call);
    forward->outer_module = work->thread->origin.module;
    forward->depth = work->module_depth++;
    forward->is_phase = !forward->depth && !work->node_depth;
    work->call = call->number;
    work->thread->origin.module = call->path;
    if (forward->is_phase)
        work_tell_phase(work, STEP_PHASE_FORWARD, true);
    forward->run.start_ns = clock_now_ns();
    work_write_reading(work, work->thread_id, MOMENT_BEFORE_FORWARD, call->path,
                       forward->run.start_ns);
}

static void leave_module(struct work *work, const struct forward *forward, bool returned) {
    uint64_t end_ns = clock_now_ns();
    lineage_settle(work);
    if (returned)
        work_write_reading(work, work->thread_id, MOMENT_AFTER_FORWARD, forward->run.call.path,
                           end_ns);
    work_write_module(work, work->thread_id, SCOPE_MODULE, &forward->run, forward->depth, end_ns);
    work->call = forward->run.call.parent;
    work->module_depth = forward->depth;
    work->thread->origin.module = forward->outer_module;
    if (forward->is_phase)
        work_tell_phase(work, STEP_PHASE_FORWARD, false);
}

static struct object *call_module(struct object *function, struct object *const *arguments,
                                  size_t count_and_flag, struct object *keywords) {
    struct work *work = count_and_flag << 1 ? work_current() : NULL;
    if (!work)
        return real_call_impl(function, arguments, count_and_flag, keywords);
    struct forward forward;
    enter_module(work, arguments[0], &forward);
    struct object *result = real_call_impl(function, arguments, count_and_flag, keywords);
    if (work_current() == work)
        leave_module(work, &forward, result != NULL);
    return result;
}

static struct object *call_engine(struct object *engine, struct object *arguments,
                                  struct object *keywords) {
    struct work *work = work_current();
    if (!work)
        return real_run_backward->call(engine, arguments, keywords);
    struct origin origin = work->thread->origin;
    backward_enter_pass(work);
    struct object *result = real_run_backward->call(engine, arguments, keywords);
    if (work_current() == work)
        backward_leave_pass(work, origin);
    return result;
}

// The reference is kept for good.
static struct object *member(struct object *class, const char *name, struct object_type *type) {
    bool is_class = python_is(class, python.PyType_Type);
    struct object *found = is_class ? python.PyObject_GetAttrString(class, name) : NULL;
    python.PyErr_Clear();
    return python_is(found, type) ? found : NULL;
}

static bool find_engine(void) {
    struct object *engine = python_global("torch._C", "_ImperativeEngine");
    run_backward = (struct descriptor *)member(engine, "run_backward", python.PyMethodDescr_Type);
    if (!run_backward || run_backward->type != engine)
        return false;
    real_run_backward = run_backward->method;
    our_run_backward = *real_run_backward;
    our_run_backward.call = call_engine;
    return real_run_backward->flags == TAKES_TUPLE_AND_KEYWORDS;
}

bool modules_find(void) {
    struct object *class = python_global("torch.nn.modules.module", "Module");
    call_impl = member(class, "_call_impl", python.PyFunction_Type);
    if (!call_impl)
        return false;
    real_call_impl = python_vectorcall_of(call_impl);
    return find_engine() && lineage_init() && paths_init((struct object_type *)class);
}

// Another tool that has done the same since is left in place, and calls through us or not at all.
void modules_follow(bool on) {
    if (python_vectorcall_of(call_impl) == (on ? real_call_impl : call_module))
        python_set_vectorcall(call_impl, on ? call_module : real_call_impl);
    run_backward->method = on ? &our_run_backward : real_run_backward;
}
