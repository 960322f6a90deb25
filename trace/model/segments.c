#include "trace/model/segments.h"

#include "trace/model/dictionary.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char suffix[] = ".gpushim";

static bool has_suffix(const char *name) {
    return text_ends_with(text_of(name), suffix);
}

// A damaged header leaves only the name to give the segment's number.
static void read_name(struct segment *segment) {
    const char *name = basename(segment->path);
    segment->stem = heap_copy(name, strlen(name) - (has_suffix(name) ? strlen(suffix) : 0));
    char *dot = strrchr(segment->stem, '.');
    struct maybe number = text_number(text_of(dot ? dot + 1 : NULL));
    if (!segment->header.intact)
        segment->header.segment = number.value <= UINT32_MAX ? (uint32_t)number.value : 0;
    if (dot && number.value && number.value == segment->header.segment)
        *dot = '\0';
}

static const char *read_header(int fd, struct segment *segment) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return "it is not a regular file";
    segment->size_bytes = (uint64_t)status.st_size;
    segment->modified_ns =
        (uint64_t)status.st_mtim.tv_sec * SECOND_NS + (uint64_t)status.st_mtim.tv_nsec;
    enum read_status result = segment_read_header(fd, segment->size_bytes, &segment->header);
    if (result == READ_NOT_A_TRACE)
        return "it is not a gpushim trace (a trace is binary: unpack it if it is compressed, and "
               "copy it without text conversion)";
    if (result == READ_TOO_NEW)
        return "a later gpushim wrote it, in a format that this one lacks: upgrade to read it";
    if (result == READ_SYSTEM)
        return strerror(errno);
    if (result != READ_OK)
        segment->header.intact = false;
    return NULL;
}

// NULL on success, else what is wrong.
static const char *add_segment(segment_list *segments, const char *path) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return strerror(errno);
    struct segment segment = {0};
    const char *problem = read_header(fd, &segment);
    close(fd);
    if (problem)
        return problem;
    segment.path = heap_printf("%s", path);
    read_name(&segment);
    *LIST_ADD(*segments) = segment;
    return NULL;
}

static void free_segment(struct segment *segment) {
    free(segment->path);
    free(segment->stem);
}

static int process_order(const struct segment *a, const struct segment *b) {
    return memcmp(a->header.process_id, b->header.process_id, PROCESS_ID_BYTES);
}

static int segment_order(const void *left, const void *right) {
    const struct segment *a = left, *b = right;
    if (process_order(a, b))
        return process_order(a, b);
    if (a->header.segment != b->header.segment)
        return order_of(a->header.segment, b->header.segment);
    return a->size_bytes != b->size_bytes ? order_of(b->size_bytes, a->size_bytes)
                                          : strcmp(a->path, b->path);
}

// A segment with no readable process id takes that of its namesakes, or one made from its name.
static void adopt_damaged(segment_list *segments) {
    struct dictionary stems = {0};
    struct segment_header *owners = heap_zeroed(segments->count, sizeof *owners);
    for (size_t i = 0; i < segments->count; i++) {
        size_t stem = dictionary_add(&stems, text_of(segments->items[i].stem));
        if (owners[stem].intact)
            continue;
        if (segments->items[i].header.intact)
            owners[stem] = segments->items[i].header;
        else
            memcpy(owners[stem].process_id, &stem, sizeof stem);
    }
    for (size_t i = 0; i < segments->count; i++) {
        struct segment *segment = &segments->items[i];
        size_t stem = dictionary_add(&stems, text_of(segment->stem));
        if (!segment->header.intact)
            memcpy(segment->header.process_id, owners[stem].process_id, PROCESS_ID_BYTES);
    }
    free(owners);
    dictionary_free(&stems);
}

static void sort_without_copies(segment_list *segments) {
    LIST_SORT(*segments, segment_order);
    size_t kept = 0;
    for (size_t i = 0; i < segments->count; i++) {
        struct segment *segment = &segments->items[i];
        const struct segment *last = kept ? &segments->items[kept - 1] : NULL;
        if (last && !process_order(last, segment) &&
            last->header.segment == segment->header.segment) {
            warning("%s is left out: it is a copy of %s", segment->path, last->path);
            free_segment(segment);
        } else {
            segments->items[kept++] = *segment;
        }
    }
    segments->count = kept;
}

static bool is_sibling(const char *name, const struct segment *of) {
    size_t length = strlen(of->stem);
    if (strncmp(name, of->stem, length) != 0 || strcmp(name, basename(of->path)) == 0)
        return false;
    const char *rest = name + length;
    if (rest[0] == '.' && rest[1] >= '0' && rest[1] <= '9')
        rest += 1 + strspn(rest + 1, "0123456789");
    return strcmp(rest, suffix) == 0;
}

// `prefix` is empty, or ends with a slash. With `of`, only its siblings are added.
static size_t add_folder(DIR *folder, const char *prefix, const struct segment *of,
                         segment_list *segments) {
    size_t unreadable = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (!has_suffix(entry->d_name) || (of && !is_sibling(entry->d_name, of)))
            continue;
        char *path = heap_printf("%s%s", prefix, entry->d_name);
        const char *problem = add_segment(segments, path);
        struct stat status; // a running job drops its oldest segments
        if (problem && (lstat(path, &status) == 0 || errno != ENOENT)) {
            warning("%s is left out: %s", path, problem);
            unreadable++;
        }
        free(path);
    }
    closedir(folder);
    return unreadable;
}

size_t segments_of_folder(const char *path, segment_list *segments) {
    DIR *folder = opendir(path);
    if (!folder)
        fail("cannot read %s: %s", path, strerror(errno));
    char *prefix = heap_printf("%s%s", path, *basename(path) ? "/" : "");
    size_t unreadable = add_folder(folder, prefix, NULL, segments);
    free(prefix);
    adopt_damaged(segments);
    sort_without_copies(segments);
    return unreadable;
}

static void keep_process(segment_list *segments, struct segment of) {
    size_t kept = 0;
    for (size_t i = 0; i < segments->count; i++) {
        if (process_order(&of, &segments->items[i]))
            free_segment(&segments->items[i]);
        else
            segments->items[kept++] = segments->items[i];
    }
    segments->count = kept;
}

void segments_of_file(const char *path, segment_list *segments) {
    const char *problem = add_segment(segments, path);
    if (problem)
        fail("cannot read %s: %s", path, problem);
    struct segment given = segments->items[0];
    char *prefix = heap_copy(path, (size_t)(basename(path) - path));
    DIR *folder = has_suffix(path) ? opendir(*prefix ? prefix : ".") : NULL;
    if (folder)
        add_folder(folder, prefix, &given, segments);
    free(prefix);
    adopt_damaged(segments);
    keep_process(segments, segments->items[0]);
    sort_without_copies(segments);
}

void segments_of_same_process(const struct segment *of, segment_list *segments) {
    char *prefix = heap_copy(of->path, (size_t)(basename(of->path) - of->path));
    DIR *folder = opendir(*prefix ? prefix : ".");
    if (folder)
        add_folder(folder, prefix, of, segments);
    adopt_damaged(segments);
    sort_without_copies(segments);
    if (!segments->count)
        segments_of_folder(*prefix ? prefix : ".", segments);
    free(prefix);
    keep_process(segments, *of);
}

bool segments_file_is_foreign(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    if (!S_ISREG(status.st_mode) || !status.st_size)
        return !S_ISREG(status.st_mode) || !has_suffix(path);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct segment_header header;
    bool foreign = segment_read_header(fd, (uint64_t)status.st_size, &header) == READ_NOT_A_TRACE;
    close(fd);
    return foreign;
}

size_t segments_of_process(const segment_list *segments, size_t first) {
    size_t end = first;
    while (end < segments->count && !process_order(&segments->items[first], &segments->items[end]))
        end++;
    return end - first;
}

void segments_free(segment_list *segments) {
    for (size_t i = 0; i < segments->count; i++)
        free_segment(&segments->items[i]);
    free(segments->items);
}

static const char rank_mark[] = "-rank";

// The digits in the last "-rankR-".
static struct text rank_digits(const char *stem) {
    struct text found = {0};
    for (const char *at = stem; (at = strstr(at, rank_mark));) {
        at += strlen(rank_mark);
        size_t digits = strspn(at, "0123456789");
        if (digits && at[digits] == '-')
            found = (struct text){at, (uint32_t)digits};
    }
    return found;
}

struct maybe segment_named_rank(const struct segment *segment) {
    return text_number(rank_digits(segment->stem));
}

struct text segment_named_run(const struct segment *segment) {
    struct text run = text_of(segment->stem), digits = rank_digits(segment->stem);
    if (digits.data)
        run.size = (uint32_t)((size_t)(digits.data - run.data) - strlen(rank_mark));
    return run;
}
