// The files of a database, as SQLite is to see them. It gets no path and can only read, so nothing
// is locked, changed or made beside the user's file, and no page is mapped. Main thread.
#ifndef GPUSHIM_IMPORT_SQLITE_DATABASE_FILES_H
#define GPUSHIM_IMPORT_SQLITE_DATABASE_FILES_H

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

struct database_files {
    int fd, log_fd;      // the latter is the write-ahead log's, or -1
    uint64_t size_bytes; // of both
    bool unfinished;     // it is shorter than it says, or was left in the middle of a transaction

    int64_t stated_bytes;
    sqlite3_vfs system;
};

// Gives SQLite's result. `files` must stay in place, and both it and `*connection` need closing
// whatever the result. `fd` stays the caller's.
int database_files_open(struct database_files *files, int fd, sqlite3 **connection);
void database_files_close(struct database_files *files);

#endif
