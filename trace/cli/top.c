// Shows a run's processes again and again, asking little of the file system that they share.
#include "trace/analysis/words.h"
#include "trace/cli/commands.h"
#include "trace/cli/terminal.h"
#include "trace/cli/top_frame.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#define LEAST_INTERVAL_NS (2 * SECOND_NS)

// Each answer is a small file that is written and then read. The silent cost far more, in waiting
// and in reading their traces, so they are asked only in some rounds.
enum { ANSWERS_A_SECOND = 200, SILENT_ROUNDS = 10 };

struct watch {
    struct options options; // with a path that names the run, so that it stays the same one
    char *path;
    struct peers peers;
    bool of_folder;
    uint64_t names, round;
};

// It changes when a process comes or goes, but not when a trace goes on in another segment.
static uint64_t digest_of_names(const char *path) {
    struct dictionary stems = {0};
    uint64_t digest = 0;
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *name = entry->d_name, *end = strrchr(name, '.');
        if (!end || strcmp(end, ".gpushim") != 0)
            continue;
        const char *dot = memrchr(name, '.', (size_t)(end - name));
        if (dot && dot + 1 + strspn(dot + 1, "0123456789") == end)
            end = dot;
        dictionary_add(&stems, (struct text){name, (uint32_t)(end - name)});
    }
    if (folder)
        closedir(folder);
    for (size_t i = 0; i < stems.texts.count; i++)
        digest += dictionary_hash(stems.texts.items[i]);
    dictionary_free(&stems);
    return digest;
}

// The names are not noted yet, so the next round looks again for those that began meanwhile.
static void start_watch(struct watch *watch, const struct options *options) {
    struct stat status;
    *watch = (struct watch){.options = *options};
    peers_find(&watch->peers, options);
    watch->of_folder =
        !options->path || stat(options->path, &status) != 0 || S_ISDIR(status.st_mode);
    watch->path = heap_printf("%s@%s", watch->peers.folder, watch->peers.run.id.data);
    watch->options.path = watch->path;
}

static bool has_new_trace(const struct peers *peers) {
    bool found = false;
    EACH_PEER (peer, peers) {
        found |= peer->state == PEER_RUNNING && !peer->pid.known;
    }
    return found;
}

static void choose_whom_to_ask(struct watch *watch) {
    struct peers *peers = &watch->peers;
    uint64_t names = watch->of_folder ? digest_of_names(peers->folder) : 0;
    if (watch->of_folder && (names != watch->names || has_new_trace(peers))) {
        watch->names = names;
        peers_free(peers);
        peers_find(peers, &watch->options);
        return;
    }
    bool asks_silent = ++watch->round % SILENT_ROUNDS == 0 || !peers_count(peers, PEER_RUNNING);
    EACH_PEER (peer, peers) {
        if (peer->state == PEER_SILENT && asks_silent)
            peer->state = PEER_RUNNING;
        peer->chosen = peer->state == PEER_RUNNING;
    }
}

static void ask(struct peers *peers) {
    static struct message_request request = {.verb = VERB_STATUS};
    peers->unhurried = true;
    peers_ask(peers, &request);
}

static uint64_t interval_of(const struct watch *watch) {
    uint64_t seconds = peers_count(&watch->peers, PEER_RUNNING) / ANSWERS_A_SECOND;
    return watch->options.live.interval_ns ? watch->options.live.interval_ns
                                           : greater(LEAST_INTERVAL_NS, seconds * SECOND_NS);
}

// False once there is no more to show, or no more is wanted.
static bool show_until_due(const struct watch *watch) {
    const struct peers *peers = &watch->peers;
    bool is_over = peers_count(peers, PEER_EXITED) == peers->list.count;
    uint64_t due_ns = capped_sum(peers_now_ns(), interval_of(watch));
    struct sentence pace = {0};
    if (!is_over)
        sentence_add(&pace, "; asked every %s; q quits", words_time(interval_of(watch)).text);
    enum terminal_event event;
    do {
        char *frame = top_frame(peers, watch->options.top_given ? watch->options.top : SIZE_MAX,
                                terminal_lines(), pace.text);
        terminal_draw(frame);
        free(frame);
        event = is_over ? TERMINAL_QUIT : terminal_wait(floored_difference(due_ns, peers_now_ns()));
    } while (event == TERMINAL_REDRAW);
    return event == TERMINAL_TIME;
}

int command_top(const struct options *options) {
    struct watch watch;
    start_watch(&watch, options);
    ask(&watch.peers);
    if (!options->live.once && terminal_take()) {
        while (show_until_due(&watch)) {
            choose_whom_to_ask(&watch);
            ask(&watch.peers);
        }
        terminal_give_back();
    } else {
        char *frame = top_frame(&watch.peers, options->top, SIZE_MAX, "");
        fputs(frame, stdout);
        free(frame);
    }
    peers_free(&watch.peers);
    free(watch.path);
    return STATUS_DONE;
}
