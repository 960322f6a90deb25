// One exchange with a run's processes: the request goes into their file until each has answered.
#include "trace/cli/peers.h"
#include "trace/cli/request_file.h"
#include "trace/common/units.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

// A process looks for requests at least once a second. This runs from the latest answer.
#define PATIENCE_NS (5 * SECOND_NS)
#define TRACES_PERIOD_NS (SECOND_NS * 3 / 2)

enum { LEAST_PAUSE_US = 20000, UNHURRIED_PAUSE_US = 250000, PAUSE_A_PEER_US = 200 };

static const int endings[] = {SIGINT, SIGTERM, SIGHUP};

static uint64_t new_id(void) {
    uint64_t id;
    if (getrandom(&id, sizeof id, 0) != sizeof id)
        fail("cannot make an id for the request: %s", strerror(errno));
    return (id & UNITS_LIMIT) | 1;
}

static char *request_line(const struct peers *peers, const struct message_request *request) {
    char *line = heap_zeroed(MESSAGE_TEXT_BYTES + peers->list.count * MESSAGE_KEY_BYTES + 1, 1);
    message_write_request(request, line);
    char *end = line + strlen(line);
    EACH_PEER (peer, peers) {
        if (peer->chosen)
            end = stpcpy(stpcpy(end, peer->key), ",");
    }
    *end = '\n';
    return line;
}

// Each folder is opened anew, which makes NFS ask the server what is in it.
static int open_replies(const struct peers *peers) {
    char *name = heap_printf("%s" MESSAGE_REPLIES_SUFFIX, peers->run.id.data);
    int folder = open(peers->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int replies = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder >= 0)
        close(folder);
    free(name);
    return replies;
}

static bool read_reply(int replies, uid_t owner, const struct peer *peer,
                       struct message_reply *reply) {
    static char text[MESSAGE_TEXT_BYTES];
    int fd = openat(replies, peer->key, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct stat status;
    bool trusted = fstat(fd, &status) == 0 && !message_distrust(MESSAGE_FILE_OF(status), owner);
    ssize_t size_bytes = trusted ? read(fd, text, sizeof text - 1) : 0;
    close(fd);
    text[size_bytes < 0 ? 0 : size_bytes] = '\0';
    return message_read_reply(text, reply);
}

static void take_reply(struct peer *peer, const struct message_reply *reply, uint64_t asked,
                       uint64_t followed) {
    for (size_t i = 0; i < reply->outcome_count; i++)
        if (reply->outcomes[i].id == followed && !(peer->outcome.flags & WINDOW_LAST))
            peer->outcome = reply->outcomes[i];
    for (size_t i = 0; asked && i < reply->ack_count; i++) {
        if (reply->acks[i].id != asked)
            continue;
        peer->ack = reply->acks[i];
        peer->status = reply->status;
        peer->heard_ns = peers_now_ns();
        peer->chosen = false;
    }
}

// Those that answer request `asked` are no longer chosen. Returns how many are still awaited.
static size_t read_replies(struct peers *peers, uint64_t asked) {
    static struct message_reply reply;
    size_t awaited = 0;
    int replies = open_replies(peers);
    EACH_PEER (peer, peers) {
        if (peer->chosen && replies >= 0 && read_reply(replies, peers->owner, peer, &reply))
            take_reply(peer, &reply, asked, peers->followed);
        awaited += peer->chosen && peer->state == PEER_RUNNING;
    }
    if (replies >= 0)
        close(replies);
    return awaited;
}

static void pause_for(const struct peers *peers, size_t awaited) {
    uint64_t least_us = peers->unhurried ? UNHURRIED_PAUSE_US : LEAST_PAUSE_US;
    usleep((useconds_t)lesser(least_us + awaited * PAUSE_A_PEER_US, 999999));
}

void peers_listen(struct peers *peers) {
    pause_for(peers, read_replies(peers, 0));
}

static bool is_interrupted(void) {
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (sigismember(&pending, endings[i]))
            return true;
    return false;
}

static void await_answers(struct peers *peers, const struct request_file *file, const char *line,
                          uint64_t id) {
    uint64_t news_ns = peers_now_ns(), traces_ns = news_ns;
    for (size_t awaited = peers->list.count; awaited && !is_interrupted();) {
        request_file_post(file, line);
        pause_for(peers, awaited);
        bool is_last_round = peers_now_ns() - news_ns > PATIENCE_NS;
        if (is_last_round || peers_now_ns() - traces_ns > TRACES_PERIOD_NS) {
            peers_read_traces(peers);
            traces_ns = peers_now_ns();
        }
        size_t before = awaited;
        awaited = read_replies(peers, id);
        if (awaited < before) // traces are dear to read, and can wait while answers come
            news_ns = traces_ns = peers_now_ns();
        else if (is_last_round)
            return;
    }
}

// An ending waits until the request is withdrawn, or a suspended job would obey it some day. One
// that is ignored, as under nohup, is left so: held back, it would look like an interruption.
static void hold_endings(sigset_t *before) {
    sigset_t held;
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&held, endings[i]);
    }
    sigprocmask(SIG_BLOCK, &held, before);
}

static void exchange(struct peers *peers, const struct message_request *request) {
    if (geteuid() != 0 && geteuid() != peers->owner)
        fail("run %s belongs to user %u, and obeys only that user and root", request->run,
             (unsigned)peers->owner);
    struct request_file file = {peers->folder, request->run, peers->owner};
    char *line = request_line(peers, request);
    sigset_t before;
    hold_endings(&before);
    await_answers(peers, &file, line, request->id);
    request_file_withdraw(&file, line);
    sigprocmask(SIG_SETMASK, &before, NULL);
    free(line);
}

void peers_ask(struct peers *peers, struct message_request *request) {
    request->id = new_id();
    snprintf(request->run, sizeof request->run, "%s", peers->run.id.data);
    if (request->verb == VERB_START)
        peers->followed = request->id;
    bool anyone = false;
    EACH_PEER (peer, peers) {
        anyone |= peer->chosen;
    }
    if (anyone)
        exchange(peers, request);
    EACH_PEER (peer, peers) {
        if (peer->chosen && peer->state == PEER_RUNNING)
            peer->state = PEER_SILENT;
        peer->chosen = peer->ack.id == request->id;
    }
}
