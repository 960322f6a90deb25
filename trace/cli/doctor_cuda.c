// The few functions used here are declared here, so that the command needs no part of CUDA.
#include "trace/cli/doctor.h"

#include "trace/analysis/words.h"
#include "trace/common/cupti_places.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <unistd.h>

enum {
    ANY_DRIVER_VERSION = 30000, // for the search, where there is no driver to limit it
    CUDA_NO_DEVICE = 100,
    ATTRIBUTE_MAJOR = 75,
    ATTRIBUTE_MINOR = 76,
    CUPTI_CONCURRENT_KERNEL = 10,
};

struct driver {
    int (*init)(unsigned flags);
    int (*version)(int *version);
    int (*count)(int *count);
    int (*device)(int *device, int ordinal);
    int (*name)(char *name, int size, int device);
    int (*memory)(size_t *bytes, int device);
    int (*attribute)(int *value, int attribute, int device);
};

struct cupti {
    int (*version)(uint32_t *version);
    int (*describe)(int result, const char **text);
    int (*subscribe)(void **subscriber, void (*callback)(void *, int, uint32_t, const void *),
                     void *context);
    int (*unsubscribe)(void *subscriber);
    int (*enable)(int kind);
    int (*disable)(int kind);
};

// Through libc's own dlsym: in a shell that preloads the shim, its hooks would start a trace.
static void *function_in(void *library, const char *name) {
    void *libdl = dlopen("libdl.so.2", RTLD_LAZY | RTLD_NOLOAD); // its home before glibc 2.34
    void *libc = libdl ? libdl : dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
    void *(*look_up)(void *, const char *) = libc ? dlsym(libc, "dlsym") : NULL;
    return (look_up ? look_up : dlsym)(library, name);
}

#define BIND(pointer, library, name) (((pointer) = function_in(library, name)) != NULL)

static const char *path_of(void *library) {
    struct link_map *map;
    return dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "an unknown path";
}

static void check_device(struct doctor *doctor, const struct driver *driver, int ordinal) {
    char name[256] = "";
    size_t bytes;
    int device, major, minor;
    if (driver->device(&device, ordinal) || driver->name(name, sizeof name - 1, device) ||
        driver->memory(&bytes, device) || driver->attribute(&major, ATTRIBUTE_MAJOR, device) ||
        driver->attribute(&minor, ATTRIBUTE_MINOR, device))
        doctor_says(doctor, "GPU", CHECK_CAUTION, "See what nvidia-smi says of it.",
                    "%d does not answer", ordinal);
    else
        doctor_says(doctor, "GPU", CHECK_OK, NULL, "%d: %s, %s, compute capability %d.%d", ordinal,
                    name, words_bytes(bytes).text, major, minor);
}

static bool check_devices(struct doctor *doctor, const struct driver *driver) {
    int count = 0, result = driver->init(0);
    if (!result)
        result = driver->count(&count);
    if (result && result != CUDA_NO_DEVICE)
        doctor_says(doctor, "GPU", CHECK_PROBLEM,
                    "See whether nvidia-smi works; after a driver update, reboot.",
                    "CUDA does not start: error %d", result);
    else if (!count)
        doctor_says(doctor, "GPU", CHECK_PROBLEM,
                    "Check CUDA_VISIBLE_DEVICES, and that the container or the job was given one.",
                    "the driver sees none");
    for (int ordinal = 0; ordinal < count; ordinal++)
        check_device(doctor, driver, ordinal);
    return count > 0;
}

// The CUDA version that the driver supports, such as 13000, or 0 if no GPU can be used.
static int check_driver(struct doctor *doctor) {
    static const char advice[] = "Install NVIDIA's driver, or start the container with its GPUs "
                                 "(--gpus all). Reading traces needs no driver.";
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
        doctor_says(doctor, "driver", CHECK_PROBLEM, advice, "%s", dlerror());
        return 0;
    }
    struct driver driver;
    int version;
    if (!BIND(driver.init, library, "cuInit") ||
        !BIND(driver.version, library, "cuDriverGetVersion") ||
        !BIND(driver.count, library, "cuDeviceGetCount") ||
        !BIND(driver.device, library, "cuDeviceGet") ||
        !BIND(driver.name, library, "cuDeviceGetName") ||
        !BIND(driver.memory, library, "cuDeviceTotalMem_v2") ||
        !BIND(driver.attribute, library, "cuDeviceGetAttribute") || driver.version(&version)) {
        doctor_says(doctor, "driver", CHECK_PROBLEM,
                    "If that is the toolkit's stub, take its folder off LD_LIBRARY_PATH.",
                    "%s is not a working driver", path_of(library));
        return 0;
    }
    doctor_says(doctor, "driver", CHECK_OK, NULL, "for CUDA %d.%d, %s", version / 1000,
                version % 1000 / 10, path_of(library));
    return check_devices(doctor, &driver) ? version : 0;
}

static bool try_to_open(const char *path, void *library) {
    return (*(void **)library = dlopen(path, RTLD_LAZY | RTLD_LOCAL)) != NULL;
}

// The shim learns a job's Python environment from its libraries; here the active one stands in.
static bool search_python(const struct cupti_search *search, const char *prefix) {
    if (!prefix)
        return false;
    char *pattern = heap_printf("%s/lib/python3*/*-packages/", prefix);
    glob_t folders = {0};
    bool found = false;
    if (glob(pattern, 0, NULL, &folders) == 0)
        for (size_t i = 0; i < folders.gl_pathc && !found; i++)
            found = cupti_places_in_python(search, folders.gl_pathv[i]);
    globfree(&folders);
    free(pattern);
    return found;
}

static void *open_cupti(const struct doctor *doctor, int driver_version) {
    const char *home = settings_lookup(environ, "CUDA_HOME");
    void *library = NULL;
    struct cupti_search search = {driver_version ? driver_version : ANY_DRIVER_VERSION, try_to_open,
                                  &library};
    if (*doctor->settings.cupti)
        try_to_open(doctor->settings.cupti, &library);
    else if (!search_python(&search, settings_lookup(environ, "VIRTUAL_ENV")) &&
             !search_python(&search, settings_lookup(environ, "CONDA_PREFIX")))
        cupti_places_on_system(&search, home ? home : settings_lookup(environ, "CUDA_PATH"));
    return library;
}

static void ignore_callback(void *context, int domain, uint32_t id, const void *data) {
    (void)context, (void)domain, (void)id, (void)data;
}

// NULL if CUPTI agrees to record kernels, else its reason.
static const char *try_cupti(const struct cupti *cupti) {
    void *subscriber;
    int result = cupti->subscribe(&subscriber, ignore_callback, NULL);
    if (!result) {
        result = cupti->enable(CUPTI_CONCURRENT_KERNEL);
        if (!result)
            cupti->disable(CUPTI_CONCURRENT_KERNEL);
        cupti->unsubscribe(subscriber);
    }
    const char *reason = "an unknown error";
    if (result)
        cupti->describe(result, &reason);
    return result ? reason : NULL;
}

// CUPTI's versions were small serial numbers until CUDA 13.
static int cuda_major_of(uint32_t version) {
    return version >= 130000 ? (int)(version / 10000) : version >= CUPTI_OLDEST_VERSION ? 12 : 11;
}

static const char cupti_advice[] =
    "Install the CUPTI of your driver's CUDA version (the toolkit has it, as does PyTorch), or "
    "name one in GPUSHIM_CUPTI. Without it a job is only watched.";

static void judge_cupti(struct doctor *doctor, const struct cupti *cupti, const char *found,
                        int major, int driver_version) {
    int driver_major = driver_version / 1000;
    const char *refusal = NULL;
    if (major < CUDA_OLDEST_MAJOR)
        doctor_says(doctor, "CUPTI", CHECK_PROBLEM, cupti_advice, "%s: older than CUDA 12's",
                    found);
    else if (!driver_version)
        doctor_says(doctor, "CUPTI", CHECK_CAUTION, "Mend the problem above, and try again.",
                    "%s: not tried, for want of a GPU", found);
    else if (major > driver_major)
        doctor_says(doctor, "CUPTI", CHECK_PROBLEM, cupti_advice,
                    "%s: for CUDA %d, newer than the driver", found, major);
    else if ((refusal = try_cupti(cupti)))
        doctor_says(doctor, "CUPTI", CHECK_PROBLEM,
                    "Stop any other profiler, and see whether your site restricts profiling.",
                    "%s: it refuses to trace, with %s", found, refusal);
    else if (major < driver_major)
        doctor_says(doctor, "CUPTI", CHECK_CAUTION,
                    "If a trace has launches but no kernels, name a newer one in GPUSHIM_CUPTI.",
                    "%s: for CUDA %d, older than the driver", found, major);
    else
        doctor_says(doctor, "CUPTI", CHECK_OK, NULL, "%s", found);
}

static void check_cupti(struct doctor *doctor, int driver_version) {
    void *library = open_cupti(doctor, driver_version);
    struct cupti cupti;
    uint32_t version;
    if (!library && *doctor->settings.cupti) {
        doctor_says(doctor, "CUPTI", CHECK_PROBLEM, "Mend or unset GPUSHIM_CUPTI.", "%s",
                    dlerror());
    } else if (!library) {
        doctor_says(doctor, "CUPTI", CHECK_CAUTION, cupti_advice,
                    "none that suits the driver was found, so only a job that brings its own can "
                    "be traced");
    } else if (!BIND(cupti.version, library, "cuptiGetVersion") ||
               !BIND(cupti.describe, library, "cuptiGetResultString") ||
               !BIND(cupti.subscribe, library, "cuptiSubscribe") ||
               !BIND(cupti.unsubscribe, library, "cuptiUnsubscribe") ||
               !BIND(cupti.enable, library, "cuptiActivityEnable") ||
               !BIND(cupti.disable, library, "cuptiActivityDisable") ||
               (driver_version && cupti.version(&version))) {
        doctor_says(doctor, "CUPTI", CHECK_PROBLEM, cupti_advice, "%s is not a working CUPTI",
                    path_of(library));
    } else if (!driver_version && cupti.version(&version)) {
        // The newest do not even give their version without a driver.
        judge_cupti(doctor, &cupti, path_of(library), CUDA_OLDEST_MAJOR, driver_version);
    } else {
        char *found = heap_printf("version %u, %s", version, path_of(library));
        judge_cupti(doctor, &cupti, found, cuda_major_of(version), driver_version);
        free(found);
    }
}

static void check_nvml(struct doctor *doctor) {
    static const char advice[] =
        "It comes with the driver; a container needs the `utility` capability. Without it, traces "
        "lack only the whole GPU's memory use.";
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    int (*init)(void);
    if (!library)
        doctor_says(doctor, "NVML", CHECK_CAUTION, advice, "%s", dlerror());
    else if (!BIND(init, library, "nvmlInit_v2") || init())
        doctor_says(doctor, "NVML", CHECK_CAUTION, advice, "%s does not start", path_of(library));
    else
        doctor_says(doctor, "NVML", CHECK_OK, NULL, "%s", path_of(library));
}

void doctor_check_cuda(struct doctor *doctor) {
    check_cupti(doctor, check_driver(doctor));
    check_nvml(doctor);
}
