#include "trace/model/demangle.h"

#include <libiberty/demangle.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MANGLED_LIMIT_BYTES = 16 << 10,
    DEMANGLED_LIMIT_BYTES = 1 << 20,
    CPU_LIMIT_US = 200000, // a name; real ones take well under a millisecond
    DEATH_LIMIT = 16,      // after which names stay mangled, so that a file can't stall us
};

static struct {
    pid_t pid;
    int socket;
    unsigned deaths;
} child;

struct answer {
    char *data;
    uint32_t size;
};

static bool send_all(int socket, const void *data, size_t size_bytes) {
    for (size_t done = 0; done < size_bytes;) {
        ssize_t sent = send(socket, (const char *)data + done, size_bytes - done, MSG_NOSIGNAL);
        if (sent <= 0)
            return false;
        done += (size_t)sent;
    }
    return true;
}

static bool send_text(int socket, struct text text) {
    return send_all(socket, &text.size, sizeof text.size) && send_all(socket, text.data, text.size);
}

// No data if the other side has gone.
static struct text receive_text(int socket) {
    uint32_t size;
    if (recv(socket, &size, sizeof size, MSG_WAITALL) != sizeof size)
        return text_of(NULL);
    char *data = heap_zeroed((size_t)size + 1, 1);
    for (size_t done = 0; done < size;) {
        ssize_t received = recv(socket, data + done, size - done, 0);
        if (received <= 0) {
            free(data);
            return text_of(NULL);
        }
        done += (size_t)received;
    }
    return (struct text){data, size};
}

static void collect(const char *piece, size_t size_bytes, void *context) {
    struct answer *answer = context;
    if (size_bytes > DEMANGLED_LIMIT_BYTES - answer->size)
        _exit(1);
    memcpy(answer->data + answer->size, piece, size_bytes);
    answer->size += (uint32_t)size_bytes;
}

// Dying is an expected answer, so it leaves no core and no message.
static void prepare_to_die(void) {
    prctl(PR_SET_DUMPABLE, 0);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    signal(SIGSEGV, SIG_DFL);
    signal(SIGVTALRM, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static _Noreturn void serve(int socket) {
    prepare_to_die();
    struct answer answer = {.data = heap_zeroed(DEMANGLED_LIMIT_BYTES, 1)};
    for (struct text name; (name = receive_text(socket)).data; free((char *)name.data)) {
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = CPU_LIMIT_US}, NULL);
        answer.size = 0;
        int options = DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
        if (!cplus_demangle_v3_callback(name.data, options, collect, &answer))
            answer.size = 0;
        if (!send_text(socket, (struct text){answer.data, answer.size}))
            _exit(1);
    }
    _exit(0);
}

static bool start_child(void) {
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return false;
    pid_t pid = fork();
    if (pid == 0) {
        close(sockets[0]);
        serve(sockets[1]);
    }
    close(sockets[1]);
    if (pid < 0) {
        close(sockets[0]);
        return false;
    }
    child.pid = pid;
    child.socket = sockets[0];
    return true;
}

void demangle_stop(void) {
    if (!child.pid)
        return;
    close(child.socket);
    waitpid(child.pid, NULL, 0);
    child.pid = 0;
}

static struct text ask_child(struct text name) {
    struct text answer = {0};
    if (child.deaths >= DEATH_LIMIT)
        return answer;
    if ((child.pid || start_child()) && send_text(child.socket, name))
        answer = receive_text(child.socket);
    if (!answer.data) {
        demangle_stop();
        if (++child.deaths == DEATH_LIMIT)
            warning("%d names could not be demangled; the rest stay as recorded", DEATH_LIMIT);
    }
    return answer;
}

struct text demangle(struct text name) {
    if (name.size > 2 && name.size <= MANGLED_LIMIT_BYTES && memcmp(name.data, "_Z", 2) == 0 &&
        !memchr(name.data, '\0', name.size)) {
        static pthread_mutex_t asking = PTHREAD_MUTEX_INITIALIZER;
        pthread_mutex_lock(&asking);
        struct text answer = ask_child(name);
        pthread_mutex_unlock(&asking);
        if (answer.size)
            return answer;
        free((char *)answer.data);
    }
    return (struct text){heap_copy(name.data, name.size), name.size};
}
