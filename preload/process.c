// The shim's part in the start and the end of a process. The job's threads.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collector/base/libc_lookup.h"
#include "collector/base/loader.h"
#include "collector/collector.h"
#include "collector/hang/watch.h"
#include "collector/stacks/stacks.h"
#include "preload/driver_hooks.h"
#include "preload/effects.h"
#include "preload/runtime_hooks.h"
#include "preload/scope.h"
#include "preload/torch_hooks.h"

#define NVTX_VARIABLE "NVTX_INJECTION64_PATH"

// F(name, (parameters), (arguments), the path if it is known)
#define EXEC_FUNCTIONS(F)                                                                          \
    F(execve, (const char *path, char *const *argv, char *const *envp), (path, argv, envp), path)  \
    F(execv, (const char *path, char *const *argv), (path, argv), path)                            \
    F(execvp, (const char *file, char *const *argv), (file, argv), file)                           \
    F(execvpe, (const char *file, char *const *argv, char *const *envp), (file, argv, envp), file) \
    F(fexecve, (int fd, char *const *argv, char *const *envp), (fd, argv, envp), NULL)             \
    F(execveat, (int fd, const char *path, char *const *argv, char *const *envp, int flags),       \
      (fd, path, argv, envp, flags), NULL)

// Found ahead of need: these are called in signal handlers and in children of vfork and fork,
// where the loader must not be entered.
#define MEMBER(name, parameters, ...) int(*name) parameters;
static struct {
    EXEC_FUNCTIONS(MEMBER)
    void (*exit_now)(int);
    int (*unload)(void *);
    bool found;
} real;

static void find_real_functions(void) {
#define FIND(name, ...) real.name = scope_behind_us(#name);
    if (real.found)
        return;
    EXEC_FUNCTIONS(FIND)
    real.exit_now = scope_behind_us("_exit");
    real.unload = scope_behind_us("dlclose");
    real.found = true;
}

// A search along PATH tries many files that are not there, and each try would wait for the GPU.
static bool may_succeed(const char *path) {
    int saved = errno;
    bool absent = path && strchr(path, '/') && syscall(SYS_faccessat, AT_FDCWD, path, F_OK) != 0 &&
                  errno == ENOENT;
    errno = saved;
    return !absent;
}

static int exec_failed(bool suspended, int result) {
    int saved = errno;
    if (suspended)
        collector_resume();
    errno = saved;
    return result;
}

#define EXEC_HOOK(name, parameters, arguments, known_path)               \
    EXPORTED int export_##name parameters __asm__(#name);                \
    int export_##name parameters {                                       \
        find_real_functions();                                           \
        if (!real.name) {                                                \
            errno = ENOSYS;                                              \
            return -1;                                                   \
        }                                                                \
        bool suspended = may_succeed(known_path) && collector_suspend(); \
        return exec_failed(suspended, real.name arguments);              \
    }
EXEC_FUNCTIONS(EXEC_HOOK)

// libc's own execl family goes to the kernel without passing the hooks above.
static int exec_list(int (*exec)(const char *, char *const *, char *const *), const char *path,
                     const char *first, va_list rest, bool has_environment) {
    va_list counting;
    va_copy(counting, rest);
    size_t count = 1;
    for (const char *argument = first; argument; argument = va_arg(counting, const char *))
        count++;
    va_end(counting);
    char *arguments[count];
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec(path, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define LIST_HOOK(name, exec, has_environment)                                           \
    EXPORTED int export_##name(const char *path, const char *first, ...) __asm__(#name); \
    int export_##name(const char *path, const char *first, ...) {                        \
        va_list rest;                                                                    \
        va_start(rest, first);                                                           \
        int result = exec_list(export_##exec, path, first, rest, has_environment);       \
        va_end(rest);                                                                    \
        return result;                                                                   \
    }
LIST_HOOK(execl, execve, false)
LIST_HOOK(execle, execve, true)
LIST_HOOK(execlp, execvpe, false)

EXPORTED _Noreturn void export_exit_now(int status) __asm__("_exit");
EXPORTED _Noreturn void export_exit_now_iso(int status) __asm__("_Exit");

void export_exit_now(int status) {
    watch_note_exit(status);
    collector_end(END_QUICK_EXIT);
    if (real.exit_now)
        real.exit_now(status);
    for (;;)
        syscall(SYS_exit_group, status);
}

void export_exit_now_iso(int status) {
    export_exit_now(status);
}

EXPORTED int export_unload(void *handle) __asm__("dlclose");

int export_unload(void *handle) {
    find_real_functions();
    int result = real.unload(handle);
    if (scope_is_global() && scope_has_shrunk()) {
        driver_hooks_unlink();
        runtime_hooks_unlink();
        stacks_after_unload();
        torch_hooks_unlink();
    }
    return result;
}

// AddressSanitizer ends a job in which any library comes before its own, for fear that this one
// replaces malloc. Ours does not.
EXPORTED const char *export_asan_options(void) __asm__("__asan_default_options");

BEFORE_SANITIZERS const char *export_asan_options(void) {
    return "verify_asan_link_order=0";
}

EXPORTED const char *gpushim_version(void);

const char *gpushim_version(void) {
    return collector_version();
}

// A shell has a setenv of its own, which must not run before the shell does.
static void invite_nvtx(void) {
    static char path[SETTING_PATH_BYTES];
    int (*set)(const char *, const char *, int) = scope_behind_us("setenv");
    struct loaded_object shim;
    if (set && !settings_lookup(environ, NVTX_VARIABLE) &&
        loader_find_address(gpushim_version, &shim) && realpath(shim.path, path))
        set(NVTX_VARIABLE, path, 1);
}

__attribute__((constructor)) static void begin(void) {
    int saved = errno;
    find_real_functions();
    // Of two copies of the shim, the first does the work.
    void *first = loader_symbol(RTLD_DEFAULT, "gpushim_version");
    if (first && !scope_is_ours(first))
        collector_disable();
    // After a plain dlopen, the job may yet change its settings: gpushim_embed reads them.
    if (scope_is_global() && collector_prepare())
        invite_nvtx();
    errno = saved;
}

// Runs after the job's exit handlers and the program's destructors.
__attribute__((destructor)) static void end(void) {
    collector_end(END_EXIT);
}
