#include "collector/torch/python.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collector/base/loader.h"

enum { OLDEST_MINOR = 10, NEWEST_MINOR = 14 };

// In words: a 3.10 frame's locals; a 3.11 frame's interpreter frame, and that one's locals.
enum { LOCALS_3_10 = 44, INTERPRETER_FRAME_3_11 = 3, LOCALS_3_11 = 9 };

struct python_interface python;
static long minor;

#define NEEDED(result, name, parameters) {#name, &python.name, false},
#define OPTIONAL(result, name, parameters) {#name, &python.name, true},
#define TYPE(name) {#name, &python.name, false},

bool python_find_entrance(void) {
    static const struct loader_function functions[] = {PYTHON_ENTRANCE(NEEDED)};
    return !loader_fill(RTLD_DEFAULT, functions, sizeof functions / sizeof *functions);
}

// Objects have another header in a build without the GIL, and in one that traces references.
static bool has_plain_objects(void) {
    return !loader_symbol(RTLD_DEFAULT, "_Py_DecRefShared") &&
           python.PyType_Type->object.type == python.PyType_Type;
}

bool python_find(const char **version) {
    static const struct loader_function functions[] = {
        PYTHON_FUNCTIONS(NEEDED) PYTHON_FUNCTIONS_SINCE_3_12(OPTIONAL) PYTHON_TYPES(TYPE)};
    static char number[32];
    const char *whole = python.Py_GetVersion();
    snprintf(number, sizeof number, "%.*s%s", (int)strcspn(whole, " "), whole,
             strstr(whole, "free-threading") ? "t" : "");
    *version = number;
    minor = strncmp(whole, "3.", 2) ? 0 : strtol(whole + 2, NULL, 10);
    return minor >= OLDEST_MINOR && minor <= NEWEST_MINOR &&
           !loader_fill(RTLD_DEFAULT, functions, sizeof functions / sizeof *functions) &&
           (minor < 12 || python.PyFrame_GetVarString) && has_plain_objects();
}

struct object *python_own_attribute(struct object *object, const char *name) {
    struct object *attributes = object ? python.PyObject_GenericGetDict(object, NULL) : NULL;
    if (!attributes) {
        python.PyErr_Clear();
        return NULL;
    }
    struct object *value = python.PyDict_GetItemString(attributes, name);
    python.Py_DecRef(attributes);
    return value;
}

struct object *python_global(const char *module, const char *name) {
    return python_own_attribute(
        python.PyDict_GetItemString(python.PyImport_GetModuleDict(), module), name);
}

const char *python_text(struct object *string) {
    const char *text = string ? python.PyUnicode_AsUTF8(string) : NULL;
    if (!text)
        python.PyErr_Clear();
    return text;
}

bool python_is(struct object *object, struct object_type *type) {
    return object && python.PyType_IsSubtype(object->type, type);
}

static python_vectorcall **vectorcall_field(struct object *function) {
    return (python_vectorcall **)((char *)function + function->type->vectorcall_offset);
}

python_vectorcall *python_vectorcall_of(struct object *function) {
    return *vectorcall_field(function);
}

void python_set_vectorcall(struct object *function, python_vectorcall *call) {
    if (python.PyFunction_SetVectorcall)
        python.PyFunction_SetVectorcall(function, call);
    else
        *vectorcall_field(function) = call;
}

static bool has_arguments(struct object *frame) {
    struct object *code = python.PyFrame_GetCode(frame);
    struct object *count = python.PyObject_GetAttrString(code, "co_argcount");
    bool any = count && python.PyLong_AsLong(count) > 0;
    python.Py_DecRef(count);
    python.Py_DecRef(code);
    return any;
}

// Before 3.12 the only interface is f_locals, whose copy would keep the frame's tensors alive.
static struct object *first_argument(struct object *frame) {
    if (!has_arguments(frame))
        return NULL;
    struct object *first = minor == 10
                               ? ((struct object **)frame)[LOCALS_3_10]
                               : ((struct object ***)frame)[INTERPRETER_FRAME_3_11][LOCALS_3_11];
    return python_is(first, python.PyCell_Type) ? *(struct object **)(first + 1) : first;
}

static struct object *self_of(struct object *frame) {
    if (minor < 12)
        return first_argument(frame);
    struct object *self = python.PyFrame_GetVarString(frame, "self");
    python.PyErr_Clear();
    python.Py_DecRef(self);
    return self;
}

// Running frames are kept alive by their thread, and so is what they hold.
size_t python_selves(struct object_type *type, struct object **selves, size_t limit) {
    size_t count = 0;
    for (struct object *frame = python.PyEval_GetFrame(); frame && count < limit;) {
        struct object *self = self_of(frame);
        if (python_is(self, type) && (!count || selves[count - 1] != self))
            selves[count++] = self;
        frame = python.PyFrame_GetBack(frame);
        python.Py_DecRef(frame);
    }
    python.PyErr_Clear();
    return count;
}
