#include "trace/cli/descendants.h"

#include "trace/cli/peers.h"
#include "trace/model/pairs.h"

#include <dirent.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// A process that holds much of a GPU's memory takes many seconds to go.
enum { TERM_SECONDS = 3, KILL_SECONDS = 60, LOOK_US = 20000 };

void descendants_adopt(bool adopting) {
    prctl(PR_SET_CHILD_SUBREAPER, adopting);
}

// The name in brackets may hold anything, and a one-letter state follows it.
static struct maybe parent_of(uint64_t pid) {
    char path[64], line[256] = "";
    snprintf(path, sizeof path, "/proc/%u/stat", (unsigned)pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return (struct maybe){0};
    size_t size_bytes = fread(line, 1, sizeof line - 1, file);
    fclose(file);
    const char *name_end = memrchr(line, ')', size_bytes);
    if (!name_end || strlen(name_end) < sizeof ") S ")
        return (struct maybe){0};
    return known(strtoul(name_end + strlen(") S "), NULL, 10));
}

static void list_parents(pair_list *parents) {
    DIR *folder = opendir("/proc");
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct maybe pid = text_number(text_of(entry->d_name));
        struct maybe parent = pid.known ? parent_of(pid.value) : pid;
        if (parent.known)
            *LIST_ADD(*parents) = (struct pair){pid.value, parent.value};
    }
    closedir(folder);
}

static bool has(const struct idmap *pids, uint64_t pid) {
    return pids && idmap_find(pids, pid) != IDMAP_ABSENT;
}

void descendants_find(struct idmap *found, const struct idmap *spared) {
    pair_list parents = {0};
    list_parents(&parents);
    uint64_t self = (uint64_t)getpid();
    for (size_t before = SIZE_MAX; before != found->keys.count;) {
        before = found->keys.count;
        for (size_t i = 0; i < parents.count; i++) {
            struct pair process = parents.items[i];
            if ((process.value == self || has(found, process.value)) && !has(spared, process.key))
                idmap_add(found, process.key);
        }
    }
    free(parents.items);
}

// Returns how many there were. A stopped process acts on no signal but SIGKILL until it goes on.
static size_t signal_all(const struct idmap *spared, int number) {
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
    struct idmap found = {0};
    descendants_find(&found, spared);
    size_t count = found.keys.count;
    for (size_t i = 0; number && i < count; i++) {
        kill((pid_t)found.keys.items[i], number);
        kill((pid_t)found.keys.items[i], SIGCONT);
    }
    idmap_free(&found);
    return count;
}

static size_t await_all(const struct idmap *spared, int number, uint64_t limit_ns) {
    uint64_t until_ns = peers_now_ns() + limit_ns;
    size_t left;
    while ((left = signal_all(spared, number)) && peers_now_ns() < until_ns)
        usleep(LOOK_US);
    return left;
}

void descendants_end(const struct idmap *spared) {
    if (!signal_all(spared, SIGTERM))
        return;
    await_all(spared, 0, TERM_SECONDS * SECOND_NS);
    size_t left = await_all(spared, SIGKILL, KILL_SECONDS * SECOND_NS);
    if (left)
        warning("%s of the job outlived SIGKILL, and may still hold a GPU",
                words_counted(left, "process").text);
}
