#include "trace/cli/peers.h"

#include "trace/model/native.h"

#include <dirent.h>
#include <libgen.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

enum { IDLE_STEPS = 10, IDLE_SECONDS = 2, NEW_FILE_SECONDS = 5, NEW_FILE_POLL_NS = 20000000 };

uint64_t peers_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

void peers_fail_without_job(const char *format, ...) {
    char what[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    fail("%s. A job can be reached once it has used CUDA, if it was launched with `gpushim run -- "
         "CMD` or LD_PRELOAD=libgpushim.so; PATH is its GPUSHIM_DIR",
         what);
}

static bool holds_a_trace(const char *path) {
    DIR *folder = opendir(path);
    bool found = !folder; // a file, or an error that reading will name
    for (const struct dirent *entry; !found && (entry = readdir(folder));) {
        const char *suffix = strrchr(entry->d_name, '.');
        found = suffix && strcmp(suffix, ".gpushim") == 0;
    }
    if (folder)
        closedir(folder);
    return found;
}

static void require_a_trace(const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 ? !holds_a_trace(path) : !strchr(path, '@'))
        peers_fail_without_job("no job has written a trace to %s", path);
}

static struct message_outcome outcome_in(const struct windows *windows, uint64_t id) {
    struct message_outcome outcome = {.id = id};
    for (struct window window = {0}; windows_next(windows, &window);) {
        const struct piece *whole = &window.whole;
        if (whole->request != id || !(whole->flags & WINDOW_SAVED))
            continue;
        outcome.flags |= whole->flags;
        outcome.filled_windows += whole->start_ns != whole->end_ns || whole->steps_got;
        capped_add(&outcome.steps_wanted, whole->steps_wanted);
        capped_add(&outcome.steps_got, whole->steps_got);
    }
    return outcome;
}

static void read_trace(struct peer *peer, const struct segment *segments, size_t count,
                       uint64_t followed) {
    struct trace *trace = native_open(segments, count, NATIVE_WHOLE);
    struct text host = catalog_meta(&trace->catalog, "host");
    free(peer->path);
    free(peer->host);
    peer->path = heap_printf("%s", segments->path);
    peer->host = host.data ? text_printable(host) : NULL;
    peer->rank = trace->rank;
    peer->pid = text_number(catalog_meta(&trace->catalog, "pid"));
    if (trace->health.ended)
        peer->state = PEER_EXITED;
    if (followed && !(peer->outcome.flags & WINDOW_LAST))
        peer->outcome = outcome_in(&trace->catalog.windows, followed);
    trace_close(trace);
}

// The id comes from a file, and becomes part of a path and of a line.
static void require_plain_id(struct text id) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    if (!id.size || id.size >= SETTING_WORD_BYTES || strspn(id.data, plain) != id.size)
        fail("the trace names its run '%s', which is no id that a job can have", id.data);
}

static const char *new_empty_file(const struct run *run) {
    for (size_t i = 0; i < run->processes.count; i++) {
        const struct segment *first = run->processes.items[i].segments;
        if (!first->size_bytes &&
            first->modified_ns / SECOND_NS + NEW_FILE_SECONDS >= (uint64_t)time(NULL))
            return first->path;
    }
    return NULL;
}

// A trace is empty for a moment, and until then lacks the id by which its process is asked.
static void find_named_run(struct run *run, const struct options *options) {
    uint64_t deadline_ns = peers_now_ns() + NEW_FILE_SECONDS * SECOND_NS;
    run_find(run, options->path, &options->filter.ranks, NULL);
    for (const char *path; (path = new_empty_file(run)) && peers_now_ns() < deadline_ns;) {
        struct stat status;
        do
            nanosleep(&(struct timespec){.tv_nsec = NEW_FILE_POLL_NS}, NULL);
        while (stat(path, &status) == 0 && !status.st_size && peers_now_ns() < deadline_ns);
        run_free(run);
        run_find(run, options->path, &options->filter.ranks, NULL);
    }
}

void peers_find(struct peers *peers, const struct options *options) {
    *peers = (struct peers){0};
    require_a_trace(options->path ? options->path : "gpushim-out");
    find_named_run(&peers->run, options);
    require_plain_id(peers->run.id);
    for (size_t i = 0; i < peers->run.processes.count; i++) {
        const struct process *process = &peers->run.processes.items[i];
        struct peer *peer = LIST_ADD(peers->list);
        message_key(process->segments->header.process_id, peer->key);
        read_trace(peer, process->segments, process->segment_count, 0);
        peer->chosen = peer->state == PEER_RUNNING;
    }
    char *path = heap_printf("%s", peers->list.items[0].path);
    struct stat status;
    peers->owner = stat(path, &status) == 0 ? status.st_uid : 0;
    peers->folder = heap_printf("%s", dirname(path));
    free(path);
    notes_on_run(&peers->notes, &peers->run);
}

void peers_free(struct peers *peers) {
    EACH_PEER (peer, peers) {
        free(peer->host);
        free(peer->path);
    }
    free(peers->list.items);
    free(peers->folder);
    notes_free(&peers->notes);
    run_free(&peers->run);
}

// Segments come and go while a job runs, so the folder is listed again.
void peers_read_traces(struct peers *peers) {
    segment_list segments = {0};
    segments_of_folder(peers->folder, &segments);
    for (size_t first = 0, count; first < segments.count; first += count) {
        char key[MESSAGE_KEY_BYTES];
        count = segments_of_process(&segments, first);
        message_key(segments.items[first].header.process_id, key);
        EACH_PEER (peer, peers) {
            if (peer->chosen && strcmp(peer->key, key) == 0)
                read_trace(peer, &segments.items[first], count, peers->followed);
        }
    }
    segments_free(&segments);
}

size_t peers_count(const struct peers *peers, enum peer_state state) {
    size_t count = 0;
    EACH_PEER (peer, peers) {
        count += peer->state == state;
    }
    return count;
}

bool peer_is_idle(const struct peer *peer) {
    const struct message_status *status = &peer->status;
    return status->typical_ns && status->since_step_ns > IDLE_SECONDS * SECOND_NS &&
           status->since_step_ns / IDLE_STEPS > status->typical_ns;
}

void peer_note(struct peers *peers, const struct peer *peer, const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    notes_add(&peers->notes, peer->rank, text_of(text));
}

size_t peers_note_silence(struct peers *peers) {
    EACH_PEER (peer, peers) {
        if (peer->state == PEER_SILENT)
            peer_note(peers, peer,
                      "No answer came, and the trace has no end: the process was killed, is "
                      "suspended, or cannot reach this folder.");
    }
    return peers_count(peers, PEER_SILENT);
}
