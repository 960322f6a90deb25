// The part of CPython's C interface that the adapter uses, found at run time. With the GIL held,
// except where it says otherwise.
#ifndef GPUSHIM_COLLECTOR_TORCH_PYTHON_H
#define GPUSHIM_COLLECTOR_TORCH_PYTHON_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

// The beginnings of PyObject and PyTypeObject.
struct object {
    ssize_t references;
    struct object_type *type;
};
struct object_type {
    struct object object;
    ssize_t size;
    const char *name;
    ssize_t basic_size, item_size;
    void *deallocate;
    ssize_t vectorcall_offset;
};

typedef struct object *python_vectorcall(struct object *function, struct object *const *arguments,
                                         size_t count_and_flag, struct object *keywords);

// F(result, name, parameters)
#define PYTHON_ENTRANCE(F)                               \
    F(int, Py_IsInitialized, (void))                     \
    F(int, Py_AddPendingCall, (int (*)(void *), void *)) \
    F(int, PyGILState_Ensure, (void))                    \
    F(void, PyGILState_Release, (int))                   \
    F(const char *, Py_GetVersion, (void))
#define PYTHON_FUNCTIONS(F)                                                               \
    F(void, Py_DecRef, (struct object *))                                                 \
    F(void, PyErr_Clear, (void))                                                          \
    F(int, PyGC_Disable, (void))                                                          \
    F(int, PyGC_Enable, (void))                                                           \
    F(struct object *, PyImport_GetModuleDict, (void))                                    \
    F(struct object *, PyDict_GetItemString, (struct object *, const char *))             \
    F(int, PyDict_Next, (struct object *, ssize_t *, struct object **, struct object **)) \
    F(struct object *, PyObject_GenericGetDict, (struct object *, void *))                \
    F(struct object *, PyObject_GetAttrString, (struct object *, const char *))           \
    F(struct object *, PyObject_CallFunction, (struct object *, const char *, ...))       \
    F(int, PyType_IsSubtype, (struct object_type *, struct object_type *))                \
    F(const char *, PyUnicode_AsUTF8, (struct object *))                                  \
    F(long, PyLong_AsLong, (struct object *))                                             \
    F(struct object *, PyWeakref_NewRef, (struct object *, struct object *))              \
    F(struct object *, PyWeakref_GetObject, (struct object *))                            \
    F(struct object *, PyEval_GetFrame, (void))                                           \
    F(struct object *, PyFrame_GetBack, (struct object *))                                \
    F(struct object *, PyFrame_GetCode, (struct object *))
#define PYTHON_FUNCTIONS_SINCE_3_12(F)                                        \
    F(struct object *, PyFrame_GetVarString, (struct object *, const char *)) \
    F(void, PyFunction_SetVectorcall, (struct object *, python_vectorcall *))
#define PYTHON_TYPES(T) \
    T(PyCell_Type) T(PyDict_Type) T(PyFunction_Type) T(PyMethodDescr_Type) T(PyType_Type)

#define PYTHON_MEMBER(result, name, parameters) result(*name) parameters;
#define PYTHON_TYPE_MEMBER(name) struct object_type *name;
extern struct python_interface {
    PYTHON_ENTRANCE(PYTHON_MEMBER)
    PYTHON_FUNCTIONS(PYTHON_MEMBER)
    PYTHON_FUNCTIONS_SINCE_3_12(PYTHON_MEMBER)
    PYTHON_TYPES(PYTHON_TYPE_MEMBER)
} python __attribute__((visibility("hidden")));

// Finds what may be called without the GIL. False if the process has no Python.
bool python_find_entrance(void);
// Finds the rest. False if this Python is not one that is known.
bool python_find(const char **version);

// These pass a NULL on, raise nothing, and run no Python code. What they give is borrowed.
struct object *python_own_attribute(struct object *object, const char *name);
struct object *python_global(const char *module, const char *name);
const char *python_text(struct object *string);
bool python_is(struct object *object, struct object_type *type);

// What a function's calls go through.
python_vectorcall *python_vectorcall_of(struct object *function);
void python_set_vectorcall(struct object *function, python_vectorcall *call);

// The distinct objects of a type whose methods the calling thread is in, from the innermost.
size_t python_selves(struct object_type *type, struct object **selves, size_t limit);

#endif
