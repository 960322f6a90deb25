// The command inside the fuzzer's process. rules.mk renames its `main`, and sends two calls here.
#include "tests/fuzz/fuzz.h"
#include "trace/format/layout.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WORDS_LIMIT = 16, DESCRIPTORS_A_RUN = 64 };

// FILE stands for the input. None of these writes a file or talks to a job.
static const char *const commands[] = {
    "report FILE --json",
    "report FILE --html -",
    "report FILE --steps 1+2/4",
    "report FILE --time 0s+1us/2us --window 0-",
    "findings FILE",
    "kernels FILE --csv",
    "kernels FILE --estimate",
    "kernels FILE --by name,class,stream,launch,phase,line,stack,operator,shape,module,label",
    "tree FILE",
    "tree FILE --by stack --json",
    "breakdown FILE",
    "breakdown FILE --by path",
    "steps FILE",
    "steps FILE --json",
    "memory FILE",
    "memory FILE --json --steps 1-",
    "ranks FILE",
    "diff FILE FILE",
    "verify FILE",
    "export FILE -o - -f chrome",
    "export FILE -o - -f perfetto",
    "export FILE -o - -f snapshot",
    "export FILE -o - -f pprof",
    "export FILE -o - -f folded",
};

int command_main(int count, char **arguments);
_Noreturn void __real__exit(int status);
void __real_demangle_stop(void);

static jmp_buf refused;
static pid_t running;

// A refusal is a sound answer, so it ends only the run.
_Noreturn void __wrap__exit(int status) {
    if (getpid() == running && status == STATUS_UNUSABLE)
        longjmp(refused, 1);
    __real__exit(status);
}

// The demangler's process is kept from run to run, since a fork is slow under ASan.
void __wrap_demangle_stop(void) {
}

const char *fuzz_file(const uint8_t *data, size_t size) {
    static char path[32];
    static int fd = -1;
    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    EXPECT(ftruncate(fd, 0) == 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
    return path;
}

// A refusal leaves its files open. They all came after the input's.
static void close_after(const char *path) {
    __real_demangle_stop();
    int input = (int)strtol(strrchr(path, '/') + 1, NULL, 10);
    for (int fd = input + 1; fd <= input + DESCRIPTORS_A_RUN; fd++)
        close(fd);
}

// False if the command refused the file.
static bool run(const char *command, const char *path) {
    char line[256], *words[WORDS_LIMIT] = {"gpushim"}, *rest = line;
    int count = 1;
    snprintf(line, sizeof line, "%s", command);
    for (char *word; (word = strsep(&rest, " "));)
        words[count++] = strcmp(word, "FILE") == 0 ? (char *)path : word;
    running = getpid();
    if (setjmp(refused)) {
        running = 0;
        close_after(path);
        return false;
    }
    command_main(count, words);
    running = 0;
    return true;
}

void fuzz_commands(const uint8_t *data, size_t size) {
    const char *path = fuzz_file(data, size);
    if (run("report FILE", path))
        run(commands[layout_checksum(data, size) % COUNT_OF(commands)], path);
}
