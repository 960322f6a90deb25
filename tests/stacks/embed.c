// usage: embed LIBPYTHON [ARGUMENT...]
// Python from its shared library, which is loaded late.
#include <dlfcn.h>
#include <err.h>
#include <stddef.h>

int main(int count, char **words) {
    void *library = dlopen(words[1], RTLD_NOW | RTLD_GLOBAL);
    int (*run)(int, char **) = library ? dlsym(library, "Py_BytesMain") : NULL;
    if (!run)
        errx(1, "%s", dlerror());
    int status = run(count - 1, words + 1);
    __asm__ volatile(""); // keeps this frame
    return status;
}
