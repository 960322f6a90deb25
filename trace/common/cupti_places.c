#include "trace/common/cupti_places.h"

#include <string.h>

enum { PATH_BYTES = 4096, TAIL_BYTES = 64, NEWEST_CONCEIVABLE_MAJOR = 99 };

// A # stands for the major version of CUDA.
static const char *const beside_library[] = {"", "../../cuda_cupti/lib/", "../extras/CUPTI/lib64/",
                                             "../../../extras/CUPTI/lib64/", NULL};
static const char *const in_packages[] = {"nvidia/cu#/lib/", "nvidia/cuda_cupti/lib/", NULL};
static const char *const in_toolkit[] = {"/lib64/", "/extras/CUPTI/lib64/", NULL};
static const char *const by_name[] = {"", NULL};

static char *append(char *out, const char *pattern, int major) {
    for (; *pattern; pattern++) {
        if (*pattern == '#')
            *out++ = (char)('0' + major / 10);
        *out++ = (char)(*pattern == '#' ? '0' + major % 10 : *pattern);
    }
    *out = '\0';
    return out;
}

static bool offer(const struct cupti_search *search, const char *root, size_t root_size,
                  const char *const *folders) {
    int newest = search->driver_version / 1000;
    if (newest > NEWEST_CONCEIVABLE_MAJOR || root_size > PATH_BYTES - TAIL_BYTES)
        return false;
    char path[PATH_BYTES];
    memcpy(path, root, root_size);
    for (int major = newest; major >= CUDA_OLDEST_MAJOR; major--) {
        for (const char *const *folder = folders; *folder; folder++) {
            append(append(path + root_size, *folder, major), "libcupti.so.#", major);
            if (search->visit(path, search->context))
                return true;
        }
    }
    return false;
}

bool cupti_places_beside(const struct cupti_search *search, const char *library_path) {
    const char *slash = strrchr(library_path, '/');
    return slash && offer(search, library_path, (size_t)(slash + 1 - library_path), beside_library);
}

bool cupti_places_in_python(const struct cupti_search *search, const char *library_path) {
    const char *folder = strstr(library_path, "/site-packages/");
    if (!folder)
        folder = strstr(library_path, "/dist-packages/");
    return folder && offer(search, library_path,
                           (size_t)(strchr(folder + 1, '/') + 1 - library_path), in_packages);
}

bool cupti_places_on_system(const struct cupti_search *search, const char *cuda_home) {
    const char *usual_home = "/usr/local/cuda";
    return offer(search, "", 0, by_name) ||
           (cuda_home && offer(search, cuda_home, strlen(cuda_home), in_toolkit)) ||
           offer(search, usual_home, strlen(usual_home), in_toolkit);
}
