#include "trace/cli/shim_path.h"

#include "trace/model/heap.h"

#include <libgen.h>
#include <unistd.h>

static char *readable_in(const char *folder, const char *below) {
    char *path = heap_printf("%s%s/" SHIM_NAME, folder, below);
    if (access(path, R_OK) == 0)
        return path;
    free(path);
    return NULL;
}

char *shim_path(void) {
    char *command = realpath("/proc/self/exe", NULL);
    if (!command)
        return NULL;
    char *folder = dirname(command), *path = readable_in(folder, "");
    if (!path)
        path = readable_in(dirname(folder), "/lib");
    free(command);
    return path;
}
