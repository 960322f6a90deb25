// Sets up the preload and becomes the job, so that its status and its signals are its own.
#include "trace/cli/run.h"

#include "trace/cli/commands.h"
#include "trace/cli/shim_path.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

// As a shell gives them.
enum { STATUS_CANNOT_EXECUTE = 126, STATUS_NOT_FOUND = 127 };

static void set_variable(const char *name, char *value) {
    if (setenv(name, value, 1) != 0)
        fail("cannot set %s: %s", name, strerror(errno));
    free(value);
}

// The shim reports unknown names, but only in a job that uses CUDA, so they are said here too.
static void complain(void *context, bool fatal, const char *message) {
    (void)context;
    if (fatal)
        fail("%s", message);
    warning("%s", message);
}

void run_check_settings(struct settings *settings) {
    settings_load(settings, environ, complain, NULL);
}

// The job's processes may start in other folders.
void run_fix_folder(const char *folder) {
    if (folder[0] == '/') {
        set_variable("GPUSHIM_DIR", heap_printf("%s", folder));
        return;
    }
    char *current = getcwd(NULL, 0);
    if (!current)
        fail("cannot find the current folder: %s; give --dir an absolute path", strerror(errno));
    set_variable("GPUSHIM_DIR", heap_printf("%s/%s", strcmp(current, "/") ? current : "", folder));
    free(current);
}

static void append_to(const char *name, const char *item) {
    const char *old = getenv(name);
    set_variable(name, old && *old ? heap_printf("%s:%s", old, item) : heap_printf("%s", item));
}

static bool is_preloaded(const char *entry) {
    const char *list = getenv("LD_PRELOAD");
    for (size_t length; list && *list; list += length + strspn(list + length, " :")) {
        length = strcspn(list, " :");
        if (length == strlen(entry) && strncmp(list, entry, length) == 0)
            return true;
    }
    return false;
}

// The loader splits LD_PRELOAD at spaces and colons, and LD_LIBRARY_PATH at colons and semicolons.
// It expands $ORIGIN, $LIB and $PLATFORM in both.
char *run_find_shim(void) {
    char *shim = shim_path();
    if (!shim)
        fail("cannot find " SHIM_NAME " beside the gpushim command or in ../lib; `make` builds it");
    bool expands = strstr(shim, "$ORIGIN") || strstr(shim, "$LIB") || strstr(shim, "$PLATFORM") ||
                   strstr(shim, "${");
    if (expands || strchr(shim, ':') || (strchr(shim, ' ') && strchr(shim, ';')))
        fail("LD_PRELOAD cannot hold the path %s; move gpushim and " SHIM_NAME
             " to a folder without ':', ';' or '$' in its path",
             shim);
    return shim;
}

// We go last, since sanitizers must come first.
static void preload(char *shim) {
    bool by_name = strchr(shim, ' ') != NULL;
    const char *entry = by_name ? SHIM_NAME : shim;
    if (!is_preloaded(entry))
        append_to("LD_PRELOAD", entry);
    if (by_name) {
        *strrchr(shim, '/') = '\0';
        append_to("LD_LIBRARY_PATH", shim);
    }
}

int run_become(char *const *job, char *shim) {
    preload(shim);
    free(shim);
    execvp(job[0], job);
    int cause = errno;
    char *name = text_printable(text_of(job[0]));
    fprintf(stderr, "gpushim: error: cannot run %s: %s\n", name, strerror(cause));
    free(name);
    return cause;
}

int command_run(const struct options *options) {
    static struct settings settings;
    run_check_settings(&settings);
    if (!options->job)
        fail("run needs a job: gpushim run [flags] -- CMD...");
    run_fix_folder(settings.dir);
    return run_become(options->job, run_find_shim()) == ENOENT ? STATUS_NOT_FOUND
                                                               : STATUS_CANNOT_EXECUTE;
}
