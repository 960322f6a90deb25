#include "collector/cupti/library.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "collector/base/loader.h"
#include "collector/cuda/driver.h"
#include "collector/log.h"
#include "collector/state.h"
#include "trace/common/cupti_places.h"

#define WITHOUT_IT "; recording no GPU times"
enum { PATH_BYTES = sizeof cupti.path };

struct cupti cupti;
static char cuda_home[PATH_BYTES], load_error[512];
static void *handle;

void cupti_library_prepare(char *const *environment) {
    cupti.injected = settings_lookup(environment, "CUDA_INJECTION64_PATH") != NULL;
    const char *home = settings_lookup(environment, "CUDA_HOME");
    if (!home)
        home = settings_lookup(environment, "CUDA_PATH");
    snprintf(cuda_home, sizeof cuda_home, "%s", home ? home : "");
}

static bool load(const char *path) {
    handle = loader_load(path, load_error, sizeof load_error);
    return handle != NULL;
}

static bool load_if_there(const char *path, void *unused) {
    (void)unused;
    return (!strchr(path, '/') || access(path, F_OK) == 0) && load(path);
}

// Only notes the path: a library cannot be loaded while the loaded ones are being walked.
static bool note_if_there(const char *path, void *found) {
    return access(path, F_OK) == 0 && snprintf(found, PATH_BYTES, "%s", path) > 0;
}

static bool beside_runtime(const struct loaded_object *object, void *search) {
    return loader_is_named(object, "libcudart.so") && cupti_places_beside(search, object->path);
}

static bool in_python(const struct loaded_object *object, void *search) {
    return cupti_places_in_python(search, object->path);
}

// A library of the same name that we load first would be given to the job in place of its own, so
// the copy that the job has or is likely to want comes first.
static bool load_best(void) {
    struct loaded_object object;
    if (loader_find_name("libcupti.so", &object)) {
        if (state.settings.cupti[0])
            log_note("the job has loaded %s, so GPUSHIM_CUPTI is not used", object.path);
        handle = loader_keep(&object);
        return handle != NULL;
    }
    if (state.settings.cupti[0])
        return load(state.settings.cupti);
    char found[PATH_BYTES];
    struct cupti_search search = {driver.version, note_if_there, found};
    if ((loader_each(beside_runtime, &search) || loader_each(in_python, &search)) && load(found))
        return true;
    search.visit = load_if_there;
    return cupti_places_on_system(&search, cuda_home[0] ? cuda_home : NULL);
}

static bool warn_if_other_copy(const struct loaded_object *object, void *unused) {
    (void)unused;
    if (!loader_is_named(object, "libcupti.so") || !strcmp(object->path, cupti.path))
        return false;
    log_warn("two copies of CUPTI are loaded: using %s, not %s", cupti.path, object->path);
    return true;
}

static bool is_usable(void) {
#define ROW(name) {#name, &cupti.name, false},
    static const struct loader_function functions[] = {CUPTI_FUNCTIONS(ROW)};
    const char *absent = loader_fill(handle, functions, sizeof functions / sizeof *functions);
    if (absent) {
        log_warn("CUPTI at %s lacks %s: it is too old" WITHOUT_IT, cupti.path, absent);
        return false;
    }
    if (!CUPTI_CALL(cuptiGetVersion, &cupti.version))
        return false;
    atomic_store(&cupti.loaded, true);
    if (cupti.version < CUPTI_OLDEST_VERSION) {
        log_warn("CUPTI at %s is too old: version %u, where CUDA 12.0's %d is the least" WITHOUT_IT,
                 cupti.path, cupti.version, CUPTI_OLDEST_VERSION);
        return false;
    }
    if (cupti.version / 10000 > CUPTI_API_VERSION / 10000)
        log_warn("CUPTI at %s is newer than this gpushim: version %u, built for %d; its records "
                 "are read as that version's",
                 cupti.path, cupti.version, CUPTI_API_VERSION);
    loader_each(warn_if_other_copy, NULL);
    return true;
}

bool cupti_library_load(void) {
    if (!load_best()) {
        log_warn(
            "CUPTI was not found (%s); set GPUSHIM_CUPTI to the path of libcupti.so" WITHOUT_IT,
            load_error);
        return false;
    }
    struct link_map *object;
    if (dlinfo(handle, RTLD_DI_LINKMAP, (void *)&object) == 0)
        snprintf(cupti.path, sizeof cupti.path, "%s", object->l_name);
    return is_usable();
}

bool cupti_library_is_first_trouble(void) {
    static atomic_bool warned;
    return !atomic_exchange(&warned, true);
}

bool cupti_library_check(CUptiResult result, const char *function) {
    if (result == CUPTI_SUCCESS)
        return true;
    bool shared = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    if (shared)
        cupti.taken = true;
    if (!cupti_library_is_first_trouble())
        return false;
    const char *text = NULL;
    if (cupti.cuptiGetResultString(result, &text) != CUPTI_SUCCESS || !text)
        text = "an unknown error";
    log_warn("%s failed with %s (%d) in CUPTI at %s%s; GPU records may be missing", function, text,
             result, cupti.path, shared ? ": another profiler is using it" : "");
    return false;
}
