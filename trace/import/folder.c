#include "trace/import/folder.h"

#include "trace/import/import_file.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

// The number after the last `mark` that starts a word, with at most one sign between.
static struct maybe number_after(const char *name, const char *mark) {
    struct maybe found = {0};
    for (const char *at = name; (at = strcasestr(at, mark)); at++) {
        const char *digits = at + strlen(mark);
        digits += *digits && strchr("-_=", *digits);
        struct text number = {digits, (uint32_t)strspn(digits, "0123456789")};
        if (number.size && number.size < 7 && (at == name || !isalpha((unsigned char)at[-1])))
            found = text_number(number);
    }
    return found;
}

// As in "rank-3.json", SGLang's "ID-TP-3.trace.json.gz" and TensorBoard's "worker3.TIME.pt.trace".
static struct maybe named_rank(const char *path) {
    static const char *const marks[] = {"rank", "TP", "worker"};
    struct maybe rank = {0};
    for (size_t i = 0; i < COUNT_OF(marks) && !rank.known; i++)
        rank = number_after(basename(path), marks[i]);
    return rank;
}

// A name cannot give the rank of several processes.
static struct import_outcome add_file(struct run *run, struct scratch *store, const char *path) {
    size_t first = run->converted.count;
    struct import_outcome outcome = import_file(run, store, path);
    struct stat status;
    uint64_t size_bytes = stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
    for (size_t i = first; i < run->converted.count; i++)
        run->converted.items[i].size_bytes = size_bytes;
    if (run->converted.count == first + 1)
        run->converted.items[first].named_rank = named_rank(path);
    return outcome;
}

static void add_entry(struct run *run, struct scratch *store, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    struct import_outcome outcome = add_file(run, store, path);
    if (outcome.problem && !outcome.stray) {
        warning("%s is left out: %s", path, outcome.problem);
        run->unreadable_files++;
    }
    free(outcome.problem);
}

// SGLang and JAX may write a copy of their traces beside them.
static int is_copy(const struct dirent *entry) {
    return !fnmatch("merged-*", entry->d_name, 0) ||
           !fnmatch("perfetto_trace.json*", entry->d_name, 0);
}

static int is_original(const struct dirent *entry) {
    return entry->d_name[0] != '.' && !is_copy(entry);
}

static void add_folder(struct run *run, struct scratch *store, const char *folder,
                       int (*wanted)(const struct dirent *)) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, wanted, versionsort);
    for (int i = 0; i < count; i++) {
        char *path =
            heap_printf("%s%s%s", folder, *basename(folder) ? "/" : "", entries[i]->d_name);
        add_entry(run, store, path);
        free(path);
        free(entries[i]);
    }
    free(entries);
}

void import_run(struct run *run, const char *path, const struct spans *ranks) {
    (void)ranks;
    struct scratch store = {0};
    struct stat status;
    char whole[PATH_MAX];
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    if (is_folder) {
        add_folder(run, &store, path, is_original);
        if (!run->converted.count)
            add_folder(run, &store, path, is_copy);
    } else {
        struct import_outcome outcome = add_file(run, &store, path);
        if (outcome.problem)
            fail("cannot read %s: %s", path, outcome.problem);
    }
    const char *name = basename(is_folder && realpath(path, whole) ? whole : path);
    run->id = dictionary_keep(&run->ids, text_of(name));
}
