#include "collector/output/disk.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "collector/base/workers.h"
#include "collector/output/trace_files.h"
#include "collector/outside/after.h"
#include "collector/outside/listener.h"
#include "collector/state.h"

enum action { WRITE, BEGIN_SEGMENT, RENAME, CLOSE, ANNOUNCE, ANNOUNCE_EXIT };

struct item {
    struct item *next;
    enum action action;
    size_t size_bytes;
    uint64_t record_count;
    uint8_t bytes[];
};

// Shared by the flush and disk threads alone, and not held across I/O.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct item *first, **last = &first;
static size_t queued_bytes; // with the item being written

static atomic_bool failed;
static _Atomic uint64_t records_written;

void disk_give_up(void) {
    atomic_store(&failed, true);
    bell_ring(&state.control_bell);
}

static void write_chunks(const struct item *item) {
    bool fits = !disk_has_failed() && trace_files_make_room(item->size_bytes);
    if (fits && trace_files_write(item->bytes, item->size_bytes)) {
        atomic_fetch_add(&records_written, item->record_count);
        return;
    }
    state_lose(LOSS_DISK, item->record_count);
    if (fits)
        disk_give_up();
}

static void announce(const struct item *item) {
    char path[TRACE_PATH_BYTES];
    trace_files_first_path(path, sizeof path);
    if (item->action == ANNOUNCE_EXIT) {
        after_exit(path);
        return;
    }
    struct record_window window = window_log_view((const struct kept_window *)item->bytes);
    listener_window_saved(&window);
    after_window(&window, path);
}

static void perform(const struct item *item) {
    if (item->action == WRITE)
        write_chunks(item);
    else if (disk_has_failed())
        return;
    else if (item->action == ANNOUNCE || item->action == ANNOUNCE_EXIT)
        announce(item);
    else if (item->action == RENAME)
        trace_files_rename();
    else if (!(item->action == CLOSE ? trace_files_close() : trace_files_begin_segment()))
        disk_give_up();
}

static void run(void *unused) {
    (void)unused;
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!first)
            pthread_cond_wait(&changed, &lock);
        struct item *item = first;
        first = item->next;
        if (!first)
            last = &first;
        pthread_mutex_unlock(&lock);
        perform(item);
        size_t size_bytes = sizeof *item + item->size_bytes;
        free(item);
        pthread_mutex_lock(&lock);
        queued_bytes -= size_bytes;
        pthread_cond_broadcast(&changed);
    }
}

bool disk_start(void) {
    static const struct worker writer = {WORKER_PREFIX "disk", run, NULL, false};
    return workers_start(&writer);
}

static void wait_for_queue(size_t most_bytes) {
    while (queued_bytes > most_bytes)
        pthread_cond_wait(&changed, &lock);
}

static void enqueue(enum action action, const void *bytes, size_t size_bytes, uint64_t count) {
    struct item *item = malloc(sizeof *item + size_bytes);
    if (!item) {
        state_lose(LOSS_DISK, count);
        return;
    }
    *item = (struct item){NULL, action, size_bytes, count};
    memcpy(item->bytes, bytes, size_bytes);
    pthread_mutex_lock(&lock);
    wait_for_queue(state.settings.buffer_bytes / 2);
    *last = item;
    last = &item->next;
    queued_bytes += sizeof *item + size_bytes;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

void disk_write(const void *bytes, size_t size_bytes, uint64_t record_count) {
    enqueue(WRITE, bytes, size_bytes, record_count);
}

void disk_begin_segment(void) {
    enqueue(BEGIN_SEGMENT, "", 0, 0);
}

void disk_rename(void) {
    enqueue(RENAME, "", 0, 0);
}

void disk_close(void) {
    enqueue(CLOSE, "", 0, 0);
}

// Other hosts see a file's last bytes only once it has been closed.
void disk_announce(const struct kept_window *window) {
    disk_close();
    enqueue(ANNOUNCE, window, sizeof *window, 0);
}

void disk_announce_exit(void) {
    enqueue(ANNOUNCE_EXIT, "", 0, 0);
}

void disk_wait_until_idle(void) {
    pthread_mutex_lock(&lock);
    wait_for_queue(0);
    pthread_mutex_unlock(&lock);
}

uint64_t disk_records_written(void) {
    return atomic_load(&records_written);
}

bool disk_has_failed(void) {
    return atomic_load(&failed);
}
