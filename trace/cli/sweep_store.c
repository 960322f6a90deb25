#include "trace/cli/sweep_store.h"

#include "trace/common/version.h"
#include "trace/export/json.h"
#include "trace/export/output.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LABEL_BYTES = 80, OPEN_FOLDERS = 16 };

// A result is the recipe, then a line of these numbers and a stamp for each argument, then "end".
enum { KEPT_KIND, KEPT_CODE, KEPT_WALL, KEPT_TIMEOUT, KEPT_OOM_KILLS, KEPT_BYTES, KEPT_STAMPS };
static const char result_end[] = "\nend\n";

int store_take_turn(const char *root) {
    static bool warned;
    output_make_folder(root);
    char *path = heap_printf("%s/sweep.lock", root);
    int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (fd < 0)
        fail("cannot write %s: %s", path, errno == ELOOP ? "it is a link" : strerror(errno));
    int result = flock(fd, LOCK_EX | LOCK_NB);
    if (result != 0 && errno == EWOULDBLOCK) {
        warning("another sweep is running a job in %s; waiting for a turn", root);
        result = flock(fd, LOCK_EX);
    }
    if (result != 0 && !warned)
        warning("cannot lock %s: %s; run one sweep at a time there", path, strerror(errno));
    warned |= result != 0;
    free(path);
    return fd;
}

static void add_line(char **recipe, const char *key, const char *value) {
    char *quoted = json_quote(text_of(value));
    heap_append(recipe, "%s %s\n", key, quoted);
    free(quoted);
}

static bool starts_with_any(const char *entry, const char *const *starts) {
    for (; *starts; starts++)
        if (strncmp(entry, *starts, strlen(*starts)) == 0)
            return true;
    return false;
}

static int by_text(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void add_settings(char **recipe, char *const *environment) {
    static const char *const ours[] = {"GPUSHIM_", "CUDA_", "NCCL_", "PYTORCH_", "TORCH_", NULL};
    static const char *const idle[] = {"GPUSHIM_DIR=", "GPUSHIM_LOG=", NULL};
    LIST(const char *) entries = {0};
    for (; *environment; environment++)
        if (starts_with_any(*environment, ours) && !starts_with_any(*environment, idle))
            *LIST_ADD(entries) = *environment;
    LIST_SORT(entries, by_text);
    for (size_t i = 0; i < entries.count; i++)
        add_line(recipe, "variable", entries.items[i]);
    free((void *)entries.items);
}

char *store_recipe(const struct kept_job *job, size_t own_variables) {
    char *recipe = heap_copy("", 0), *current = getcwd(NULL, 0);
    add_line(&recipe, "folder", current ? current : "");
    free(current);
    for (char **argument = job->command; *argument; argument++)
        add_line(&recipe, "argument", *argument);
    for (size_t i = 0; i < own_variables; i++)
        add_line(&recipe, "set", job->environment[i]);
    add_settings(&recipe, job->environment + own_variables);
    // Only a hash is kept, since arguments and variables may hold secrets.
    char *digest = heap_printf("gpushim " GPUSHIM_VERSION " sweep %016" PRIx64 "\n",
                               dictionary_hash(text_of(recipe)));
    free(recipe);
    return digest;
}

char *store_folder(const char *root, const char *label, const char *recipe) {
    char *name = heap_printf("%.*s", LABEL_BYTES, label);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("=.-", *at))
            *at = '_';
    char *folder = heap_printf("%s%s%s-%012" PRIx64, root, *basename(root) ? "/" : "", name,
                               dictionary_hash(text_of(recipe)) >> 16);
    free(name);
    return folder;
}

static bool is_file(const char *path, struct stat *file) {
    return stat(path, file) == 0 && S_ISREG(file->st_mode);
}

// 0 unless the argument names a file, as a whole or as in `--config=FILE`.
static uint64_t stamp_of(const char *argument) {
    struct stat file;
    const char *equals = strchr(argument, '=');
    if (!is_file(argument, &file) && !(equals && is_file(equals + 1, &file)))
        return 0;
    return (uint64_t)file.st_mtim.tv_sec * SECOND_NS + (uint64_t)file.st_mtim.tv_nsec +
           (uint64_t)file.st_size;
}

static size_t count_arguments(const struct kept_job *job) {
    size_t count = 0;
    while (job->command[count])
        count++;
    return count;
}

static uint64_t trace_bytes(const char *folder) {
    segment_list segments = {0};
    uint64_t bytes = 0;
    segments_of_folder(folder, &segments);
    for (size_t i = 0; i < segments.count; i++)
        bytes += segments.items[i].size_bytes;
    segments_free(&segments);
    return bytes;
}

static char *result_path(const struct kept_job *job) {
    return heap_printf("%s/result.txt", job->folder);
}

static bool read_numbers(const struct kept_job *job, const char *recipe, uint64_t *numbers,
                         size_t count) {
    char *path = result_path(job), *text = NULL;
    size_t capacity = 0;
    FILE *file = fopen(path, "re");
    bool whole = file && getdelim(&text, &capacity, '\0', file) > 0 &&
                 strncmp(text, recipe, strlen(recipe)) == 0;
    char *at = whole ? text + strlen(recipe) : NULL;
    for (size_t i = 0; whole && i < count; i++) {
        whole = at[0] == ' ' && isdigit((unsigned char)at[1]);
        numbers[i] = strtoull(at, &at, 10);
    }
    whole = whole && strcmp(at, result_end) == 0;
    if (file)
        fclose(file);
    free(text);
    free(path);
    return whole;
}

// A job that could not start is tried again, which costs nothing.
static bool still_holds(const struct ending *ending, uint64_t timeout_ns) {
    if (ending->kind == ENDING_TIMEOUT)
        return ending->timeout_ns == timeout_ns;
    return ending->kind != ENDING_UNSTARTED &&
           (!timeout_ns || timeout_ns == ending->timeout_ns || ending->wall_ns <= timeout_ns);
}

bool store_load(const struct kept_job *job, const char *recipe, struct ending *ending) {
    size_t arguments = count_arguments(job);
    uint64_t *kept = heap_zeroed(KEPT_STAMPS + arguments, sizeof *kept);
    bool good = read_numbers(job, recipe, kept, KEPT_STAMPS + arguments) &&
                kept[KEPT_KIND] <= ENDING_TIMEOUT && kept[KEPT_BYTES] == trace_bytes(job->folder);
    for (size_t i = 0; good && i < arguments; i++)
        good = !kept[KEPT_STAMPS + i] || kept[KEPT_STAMPS + i] == stamp_of(job->command[i]);
    *ending = (struct ending){(enum ending_kind)kept[KEPT_KIND], (unsigned)kept[KEPT_CODE],
                              kept[KEPT_WALL], kept[KEPT_TIMEOUT], kept[KEPT_OOM_KILLS]};
    free(kept);
    return good && still_holds(ending, job->timeout_ns);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type;
    if (place->level && remove(path) != 0)
        fail("cannot remove %s, of an earlier sweep: %s", path, strerror(errno));
    return 0;
}

uint64_t *store_prepare(const struct kept_job *job) {
    char *path = result_path(job);
    unlink(path);
    free(path);
    nftw(job->folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    uint64_t *stamps = heap_zeroed(count_arguments(job), sizeof *stamps);
    for (size_t i = 0; job->command[i]; i++)
        stamps[i] = stamp_of(job->command[i]);
    return stamps;
}

static bool is_program(const char *argument) {
    const char *dot = strrchr(argument, '.');
    return access(argument, X_OK) == 0 || (dot && (!strcmp(dot, ".py") || !strcmp(dot, ".sh")));
}

// A file that changed while the job ran is taken for its output, unless it is a program.
static void write_result(FILE *file, const struct kept_job *job, const char *recipe,
                         const struct ending *ending, const uint64_t *stamps) {
    const uint64_t kept[KEPT_STAMPS] = {ending->kind,      ending->code,
                                        ending->wall_ns,   ending->timeout_ns,
                                        ending->oom_kills, trace_bytes(job->folder)};
    fputs(recipe, file);
    for (size_t i = 0; i < KEPT_STAMPS; i++)
        fprintf(file, " %" PRIu64, kept[i]);
    for (size_t i = 0; job->command[i]; i++) {
        bool input = is_program(job->command[i]) || stamps[i] == stamp_of(job->command[i]);
        fprintf(file, " %" PRIu64, input ? stamps[i] : 0);
    }
    fputs(result_end, file);
}

void store_save(const struct kept_job *job, const char *recipe, const struct ending *ending,
                uint64_t *stamps) {
    char *path = result_path(job);
    unlink(path);
    FILE *file = fopen(path, "wxe");
    if (file)
        write_result(file, job, recipe, ending, stamps);
    if (!file || fclose(file) != 0)
        warning("cannot write %s: %s; a later sweep will run it again", path, strerror(errno));
    free(path);
    free(stamps);
}
