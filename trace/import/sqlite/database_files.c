#include "trace/import/sqlite/database_files.h"

#include "trace/model/heap.h"

#include <endian.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Places in the header of a database.
enum { PAGE_BYTES_AT = 16, CHANGES_AT = 24, PAGES_AT = 28, VALID_FOR_AT = 92, HEADER_BYTES = 100 };

struct file {
    sqlite3_file base;
    int fd;
    int64_t size_bytes;
};

// SQLite would take the missing part of a page for zeros, and so for data.
static int read_part(sqlite3_file *base, void *buffer, int size_bytes, sqlite3_int64 offset) {
    ssize_t got = pread(((struct file *)base)->fd, buffer, (size_t)size_bytes, offset);
    return got == size_bytes ? SQLITE_OK : SQLITE_CORRUPT;
}

static int tell_size(sqlite3_file *base, sqlite3_int64 *size_bytes) {
    *size_bytes = ((struct file *)base)->size_bytes;
    return SQLITE_OK;
}

#define UNUSED __attribute__((unused))

static int refuse_write(UNUSED sqlite3_file *base, UNUSED const void *data, UNUSED int size_bytes,
                        UNUSED sqlite3_int64 offset) {
    return SQLITE_READONLY;
}

static int refuse_cut(UNUSED sqlite3_file *base, UNUSED sqlite3_int64 size_bytes) {
    return SQLITE_READONLY;
}

static int refuse_control(UNUSED sqlite3_file *base, UNUSED int request, UNUSED void *argument) {
    return SQLITE_NOTFOUND;
}

static int refuse_removal(UNUSED sqlite3_vfs *system, UNUSED const char *name, UNUSED int sync) {
    return SQLITE_READONLY;
}

static int answer_zero(UNUSED sqlite3_file *base) {
    return 0;
}

static int do_nothing(UNUSED sqlite3_file *base, UNUSED int how) {
    return SQLITE_OK;
}

static int deny_lock(UNUSED sqlite3_file *base, int *held) {
    *held = 0;
    return SQLITE_OK;
}

static const sqlite3_io_methods methods = {.iVersion = 1,
                                           .xClose = answer_zero,
                                           .xRead = read_part,
                                           .xWrite = refuse_write,
                                           .xTruncate = refuse_cut,
                                           .xSync = do_nothing,
                                           .xFileSize = tell_size,
                                           .xLock = do_nothing,
                                           .xUnlock = do_nothing,
                                           .xCheckReservedLock = deny_lock,
                                           .xFileControl = refuse_control,
                                           .xSectorSize = answer_zero,
                                           .xDeviceCharacteristics = answer_zero};

static int64_t size_of(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

static int open_file(sqlite3_vfs *system, UNUSED const char *name, sqlite3_file *base, int flags,
                     int *granted) {
    const struct database_files *files = system->pAppData;
    struct file *file = (struct file *)base;
    *file = (struct file){0};
    if (flags & SQLITE_OPEN_MAIN_DB)
        *file = (struct file){{&methods}, files->fd, files->stated_bytes};
    else if (flags & SQLITE_OPEN_WAL)
        *file = (struct file){{&methods}, files->log_fd, size_of(files->log_fd)};
    if (granted)
        *granted = SQLITE_OPEN_READONLY;
    return base->pMethods ? SQLITE_OK : SQLITE_CANTOPEN;
}

// A database in write-ahead mode asks for its log anyway, and any other has none.
static int find_file(UNUSED sqlite3_vfs *system, UNUSED const char *name, UNUSED int flags,
                     int *found) {
    *found = 0;
    return SQLITE_OK;
}

static int keep_name(UNUSED sqlite3_vfs *system, const char *name, int room, char *full) {
    snprintf(full, (size_t)room, "%s", name);
    return SQLITE_OK;
}

// -1 if there is none, as with a database that had to be unpacked.
static int open_beside(int fd, const char *ending) {
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    char *path = realpath(link, NULL);
    if (!path)
        return -1;
    char *beside = heap_printf("%s%s", path, ending);
    int beside_fd = open(beside, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    free(beside);
    free(path);
    return beside_fd;
}

// One that is finished with starts with zeros, if it is kept at all.
static bool has_live_journal(int fd) {
    int journal_fd = open_beside(fd, "-journal");
    if (journal_fd < 0)
        return false;
    char first = 0;
    bool live = pread(journal_fd, &first, 1, 0) == 1 && first;
    close(journal_fd);
    return live;
}

static uint32_t word_at(const unsigned char *header, size_t place) {
    uint32_t word;
    memcpy(&word, header + place, sizeof word);
    return be32toh(word);
}

// SQLite refuses all of a file that is shorter than this, so it is told this size.
static int64_t stated_size(int fd) {
    unsigned char header[HEADER_BYTES];
    if (pread(fd, header, sizeof header, 0) != sizeof header ||
        word_at(header, CHANGES_AT) != word_at(header, VALID_FOR_AT))
        return 0;
    int64_t page_bytes = word_at(header, PAGE_BYTES_AT) >> 16;
    return (page_bytes == 1 ? 1 << 16 : page_bytes) * word_at(header, PAGES_AT);
}

int database_files_open(struct database_files *files, int fd, sqlite3 **connection) {
    int64_t size_bytes = size_of(fd), stated_bytes = stated_size(fd);
    *files = (struct database_files){
        .fd = fd,
        .log_fd = open_beside(fd, "-wal"),
        .unfinished = stated_bytes > size_bytes || has_live_journal(fd),
        .stated_bytes = stated_bytes > size_bytes ? stated_bytes : size_bytes,
        .system = *sqlite3_vfs_find(NULL),
    };
    files->size_bytes = (uint64_t)(size_bytes + size_of(files->log_fd));
    sqlite3_vfs *system = &files->system;
    system->zName = "gpushim";
    system->pAppData = files;
    system->szOsFile = sizeof(struct file);
    system->xOpen = open_file;
    system->xAccess = find_file;
    system->xDelete = refuse_removal;
    system->xFullPathname = keep_name;
    sqlite3_vfs_register(system, false);
    int result = sqlite3_open_v2("trace", connection, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX,
                                 system->zName);
    if (result != SQLITE_OK)
        return result;
    sqlite3_db_config(*connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    // In this mode the log's index is on the heap, and not in a shared file.
    return sqlite3_exec(*connection, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL);
}

void database_files_close(struct database_files *files) {
    sqlite3_vfs_unregister(&files->system);
    if (files->log_fd >= 0)
        close(files->log_fd);
}
