// A preload under which the program's own file can never be read, as on a disk that has hung.
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t stuck_pread(int fd, void *out, size_t size, off_t offset) __asm__("pread");

ssize_t stuck_pread(int fd, void *out, size_t size, off_t offset) {
    char link[64], path[4096] = "", program[4096] = "";
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) > 0 &&
        readlink("/proc/self/exe", program, sizeof program - 1) > 0 && !strcmp(path, program))
        for (;;)
            pause();
    return syscall(SYS_pread64, fd, out, size, offset);
}
