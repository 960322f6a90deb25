#include "trace/cli/doctor.h"

#include "trace/analysis/words.h"
#include "trace/cli/commands.h"
#include "trace/cli/shim_path.h"
#include "trace/common/stack_libraries.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

void doctor_says(struct doctor *doctor, const char *subject, enum check_state state,
                 const char *advice, const char *format, ...) {
    char found[2 * SETTING_PATH_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(found, sizeof found, format, arguments);
    va_end(arguments);
    doctor->problems += state == CHECK_PROBLEM;
    render_check(&doctor->sheet, (struct check){subject, state, found, advice});
}

static void complain(void *context, bool fatal, const char *message) {
    doctor_says(context, "settings", fatal ? CHECK_PROBLEM : CHECK_CAUTION,
                fatal ? "Mend or unset it: with a bad value a job is only watched."
                      : "Mend or unset it: it has no effect.",
                "%s", message);
}

static void check_settings(struct doctor *doctor) {
    bool good = settings_load(&doctor->settings, environ, complain, doctor);
    size_t count, set = 0;
    const struct setting *table = settings_table(&count);
    for (size_t i = 0; i < count && good; i++) {
        const char *value = settings_lookup(environ, table[i].variable);
        if (value)
            doctor_says(doctor, "settings", CHECK_OK, NULL, "%s=%s", table[i].variable, value);
        set += value != NULL;
    }
    if (good && !set)
        doctor_says(doctor, "settings", CHECK_OK, NULL, "all have their defaults");
    if (doctor->settings.capture == CAPTURE_OFF)
        doctor_says(doctor, "settings", CHECK_PROBLEM, "Unset GPUSHIM_CAPTURE.",
                    "with GPUSHIM_CAPTURE=off the shim does nothing");
}

static void check_injection(struct doctor *doctor) {
    static const struct {
        const char *variable, *effect;
    } rivals[] = {
        {"CUDA_INJECTION64_PATH", "another tool is injected, and CUPTI may serve only that one"},
        {"NVTX_INJECTION64_PATH", "NVTX ranges go to that library, so none are recorded"},
    };
    size_t found = 0;
    for (size_t i = 0; i < COUNT_OF(rivals); i++) {
        const char *value = settings_lookup(environ, rivals[i].variable);
        if (!value || strstr(value, SHIM_NAME))
            continue;
        doctor_says(doctor, "injection", CHECK_CAUTION, "Unset it, unless you want that tool.",
                    "%s=%s: %s", rivals[i].variable, value, rivals[i].effect);
        found++;
    }
    const char *preloads = settings_lookup(environ, "LD_PRELOAD");
    if (preloads)
        doctor_says(doctor, "injection", CHECK_OK, NULL, "LD_PRELOAD=%s; `gpushim run` keeps it",
                    preloads);
    else if (!found)
        doctor_says(doctor, "injection", CHECK_OK, NULL, "no other tool is preloaded or injected");
}

// The folder itself, or the nearest one above it that exists, in which it would be made.
static char *nearest_existing(const char *folder, struct stat *status) {
    char *path = heap_printf("%s", folder);
    while (stat(path, status) != 0 && errno == ENOENT && strcmp(path, ".") != 0) {
        char *above = heap_printf("%s", dirname(path));
        free(path);
        path = above;
    }
    return path;
}

static void check_folder(struct doctor *doctor) {
    static const char advice[] = "Set GPUSHIM_DIR (--dir) to a writable folder with room.";
    const char *folder = doctor->settings.dir;
    struct stat status = {0};
    struct statvfs disk = {0};
    char *path = nearest_existing(folder, &status);
    int cause = status.st_mode && !S_ISDIR(status.st_mode)                    ? ENOTDIR
                : access(path, W_OK | X_OK) != 0 || statvfs(path, &disk) != 0 ? errno
                                                                              : 0;
    uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    if (cause)
        doctor_says(doctor, "folder", CHECK_PROBLEM, advice, "cannot write in %s: %s", path,
                    strerror(cause));
    else if (free_bytes < doctor->settings.max_size_bytes)
        doctor_says(doctor, "folder", free_bytes ? CHECK_CAUTION : CHECK_PROBLEM, advice,
                    "%s has %s free, and a process may write %s", folder,
                    words_bytes(free_bytes).text,
                    words_bytes(doctor->settings.max_size_bytes).text);
    else
        doctor_says(doctor, "folder", CHECK_OK, NULL, "%s is writable, with %s free", folder,
                    words_bytes(free_bytes).text);
    free(path);
}

// Loading the shim sets a variable, so this comes after the checks of the environment.
static void check_shim(struct doctor *doctor) {
    char *path = shim_path();
    if (!path)
        doctor_says(doctor, "shim", CHECK_PROBLEM,
                    "Run `make`, and keep the command and the library together.",
                    "no " SHIM_NAME " beside the command or in ../lib");
    else if (!dlopen(path, RTLD_NOW | RTLD_LOCAL))
        doctor_says(doctor, "shim", CHECK_PROBLEM, "Build it on this machine with `make`.", "%s",
                    dlerror());
    else
        doctor_says(doctor, "shim", CHECK_OK, NULL, "%s", path);
    free(path);
}

static void check_stacks(struct doctor *doctor) {
    bool has_libunwind = dlopen(LIBUNWIND_NAME, RTLD_NOW | RTLD_LOCAL);
    doctor_says(doctor, "stacks", CHECK_OK, NULL, "unwound with %s",
                has_libunwind ? "libunwind" : "libgcc, as there is no " LIBUNWIND_NAME);
    if (debug_info_problem())
        doctor_says(doctor, "stacks", CHECK_CAUTION,
                    "For native files and lines, install libdw where traces are read.",
                    "native frames have only function names: %s", debug_info_problem());
    else
        doctor_says(doctor, "stacks", CHECK_OK, NULL, "libdw gives native files and lines");
}

int command_doctor(const struct options *options) {
    static struct doctor doctor;
    doctor.sheet = sheet_on(stdout, options->sheet_format);
    render_checks_begin(&doctor.sheet);
    check_settings(&doctor);
    check_injection(&doctor);
    check_folder(&doctor);
    check_shim(&doctor);
    check_stacks(&doctor);
    doctor_check_cuda(&doctor);
    render_checks_end(&doctor.sheet, doctor.problems);
    return doctor.problems ? STATUS_GATE_FAILED : STATUS_DONE;
}
