#include "collector/outside/after_setup.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/base/loader.h"

#define PRELOAD "LD_PRELOAD="
#define NVTX "NVTX_INJECTION64_PATH="

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

// By the name that we were loaded under, or that of any other copy.
static bool is_shim(const char *path, size_t length, const char *loaded_path) {
    const char *slash = memrchr(path, '/', length), *name = slash ? slash + 1 : path;
    const char *loaded_name = basename(loaded_path);
    length -= (size_t)(name - path);
    return starts_with(name, "libgpushim.so") ||
           (length == strlen(loaded_name) && memcmp(name, loaded_name, length) == 0);
}

// Returns the end of the copy, which is `out` if nothing is left to preload.
static char *copy_preload(char *out, const char *list, const char *loaded_path) {
    char *end = out;
    for (size_t length; *(list += strspn(list, " :")); list += length) {
        length = strcspn(list, " :");
        if (!is_shim(list, length, loaded_path))
            end = mempcpy(stpcpy(end, end == out ? PRELOAD : ":"), list, length);
    }
    *end = '\0';
    return end;
}

static char *copy_entry(char *out, const char *entry, const char *loaded_path) {
    if (starts_with(entry, PRELOAD))
        return copy_preload(out, entry + strlen(PRELOAD), loaded_path);
    bool invites_us = starts_with(entry, NVTX) &&
                      is_shim(entry + strlen(NVTX), strlen(entry) - strlen(NVTX), loaded_path);
    return invites_us ? out : stpcpy(out, entry);
}

// Not from malloc: this may run inside the first call of the job's own allocator.
static char **copy_environment(char *const *environment, const char *loaded_path) {
    size_t count = 0, text_bytes = 0;
    for (; environment && environment[count]; count++)
        text_bytes += strlen(environment[count]) + 1;
    char **copy = mmap(NULL, (count + 1) * sizeof *copy + text_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        return NULL;
    char **entry = copy, *text = (char *)(copy + count + 1);
    for (size_t i = 0; i < count; i++) {
        char *end = copy_entry(text, environment[i], loaded_path);
        if (end != text) {
            *entry++ = text;
            text = end + 1;
        }
    }
    return copy;
}

static void find_command(struct after_setup *setup) {
    static const char *const places[] = {"gpushim", "../bin/gpushim"};
    int folder_length = (int)(basename(setup->shim) - setup->shim);
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        struct stat status;
        snprintf(setup->command, sizeof setup->command, "%.*s%s", folder_length, setup->shim,
                 places[i]);
        if (stat(setup->command, &status) == 0 && S_ISREG(status.st_mode))
            return;
    }
    setup->command[0] = '\0';
}

bool after_setup_make(struct after_setup *setup, char *const *environment) {
    struct loaded_object shim;
    if (!loader_find_address(after_setup_make, &shim))
        shim.path = "";
    if (realpath(shim.path, setup->shim))
        find_command(setup);
    if (!getcwd(setup->folder, sizeof setup->folder))
        setup->folder[0] = '\0';
    setup->environment = copy_environment(environment, shim.path);
    return setup->environment != NULL;
}
