// usage: job CASE [ARGUMENT...]
// Makes memsets from known places. A memset's size says which place it is from.
#include <alloca.h>
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

// The barrier after each call keeps it from becoming a jump.
#define KEPT extern "C" __attribute__((noinline))
#define AFTER(call) ((call), ({ __asm__ volatile("" ::: "memory"); }))

static CUcontext context;
static CUdeviceptr memory;
static char **arguments;

static void require(bool condition) {
    if (!condition)
        abort();
}

KEPT void probe(size_t number) {
    require(cuMemsetD8(memory, 0, number) == CUDA_SUCCESS); // line: probe
}

namespace solver {
static inline __attribute__((always_inline)) void inlined(size_t number) {
    AFTER(probe(number)); // line: inlined
}

__attribute__((noinline)) void grow(size_t number) {
    AFTER(inlined(number)); // line: grow
}
} // namespace solver

KEPT void with_alloca(size_t size, void (*next)(size_t)) {
    volatile char *room = static_cast<char *>(alloca(size));
    room[0] = 1;
    AFTER(next(size));
}

// Both together make GCC describe the frame with an expression.
KEPT void realigned(size_t size) {
    alignas(64) volatile char aligned[64];
    volatile char *room = static_cast<char *>(alloca(size));
    __asm__ volatile("" : : "r"(aligned), "r"(room) : "memory");
    AFTER(probe(size));
}

KEPT void recurse(size_t depth, size_t number) {
    AFTER(depth > 1 ? recurse(depth - 1, number) : probe(number));
}

KEPT void branch(size_t bits, size_t path) {
    if (!bits)
        AFTER(probe(1));
    else if (path & 1)
        branch(bits - 1, path >> 1), ({ __asm__ volatile("nop"); });
    else
        branch(bits - 1, path >> 1), ({ __asm__ volatile("nop; nop"); });
}

extern "C" void undescribed(size_t number);
__asm__(".text; .type undescribed, @function; undescribed: push $1; call probe; pop %rax; ret;"
        ".size undescribed, . - undescribed");

KEPT void *on_thread(void *number) {
    require(cuCtxSetCurrent(context) == CUDA_SUCCESS);
    AFTER(solver::grow(reinterpret_cast<size_t>(number)));
    return nullptr;
}

static void run_thread(void *(*body)(void *), size_t stack_bytes, size_t number) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    require(!pthread_create(&thread, &attributes, body, reinterpret_cast<void *>(number)));
    pthread_join(thread, nullptr);
}

static void on_own_stack() {
    static char stack[256 << 10];
    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = {stack, 0, sizeof stack};
    there.uc_link = &here;
    makecontext(
        &there, [] { AFTER(probe(7)); }, 0);
    swapcontext(&here, &there);
}

KEPT void shapes() {
    AFTER(solver::grow(1));
    for (size_t size = 1000; size < 1100; size += 16)
        AFTER(with_alloca(size, realigned));
    AFTER(recurse(200, 2));
    AFTER(recurse(5000, 3));
    AFTER(undescribed(4));
    run_thread(on_thread, 1 << 20, 5);
    run_thread(on_thread, 64 << 10, 6);
    on_own_stack();
}

KEPT void further(size_t size, void (*next)(size_t)) {
    volatile char room[128];
    room[0] = 1;
    AFTER(with_alloca(size + room[0] - 1, next));
}

// At one size the short way ends as deep as the long way, whose return addresses are still there.
KEPT void lookalikes() {
    for (size_t size = 2016; size <= 2400; size += 16) {
        for (volatile int turn = 0; turn < 4; turn = turn + 1) {
            void (*volatile way)(size_t, void (*)(size_t)) = turn < 3 ? further : with_alloca;
            volatile size_t chosen = turn < 3 ? 2000 : size;
            AFTER(way(chosen, probe));
        }
    }
    // More than a thread keeps trails of, all as deep as each other.
    for (size_t path = 0; path < 3 * 1024; path++)
        AFTER(branch(40, path % 1024));
}

// The first that has room for an unwinder has barely enough.
static void small_threads() {
    for (size_t size = 16 << 10; size <= 32 << 10; size += 512)
        run_thread(on_thread, size, size);
}

KEPT void thrower(size_t number) {
    probe(number);
    throw std::runtime_error("expected");
}

static void exceptions() {
    for (int i = 0; i < 3; i++) {
        try {
            with_alloca(8, thrower);
        } catch (const std::runtime_error &) {
            puts("caught");
        }
    }
    Dl_info where;
    require(dladdr(dlsym(RTLD_DEFAULT, "_Unwind_RaiseException"), &where));
    printf("%s\n%p\n", where.dli_fname, dlopen("libunwind.so.8", RTLD_NOW | RTLD_NOLOAD));
    printf("%d\n", dup(0));
}

static void plugins() {
    for (size_t i = 0; arguments[i]; i++) {
        void *plugin = dlopen(arguments[i], RTLD_NOW);
        require(plugin);
        auto enter = reinterpret_cast<void (*)(void (*)(size_t), size_t)>(dlsym(plugin, "enter"));
        printf("%p\n", reinterpret_cast<void *>(enter));
        fflush(stdout);
        require(getchar() != 'q');
        for (volatile int turn = 0; turn < 3; turn = turn + 1)
            enter(probe, i + 1);
        dlclose(plugin);
    }
}

// The child enters the loader, whose locks no capture may have left held.
static void forks() {
    static std::atomic<bool> done;
    pthread_t thread;
    auto capture = [](void *) -> void * {
        require(cuCtxSetCurrent(context) == CUDA_SUCCESS);
        do {
            for (size_t path = 0; path < 16; path++)
                branch(4, path);
            shapes();
        } while (!done);
        return nullptr;
    };
    require(!pthread_create(&thread, nullptr, capture, nullptr));
    for (int i = 0; i < 30; i++) {
        int status;
        if (fork() == 0)
            _exit(dlopen(arguments[0], RTLD_NOW) ? 0 : 1);
        require(wait(&status) > 0 && status == 0);
    }
    done = true;
    pthread_join(thread, nullptr);
}

// Each of these stacks has 100 frames of its own.
static void variety() {
    for (size_t path = 0; path < strtoul(arguments[0], nullptr, 10); path++)
        branch(116, path);
}

int main(int, char **words) {
    CUdevice device;
    require(!cuInit(0) && !cuDeviceGet(&device, 0) && !cuDevicePrimaryCtxRetain(&context, device) &&
            !cuCtxSetCurrent(context) && !cuMemAlloc(&memory, 1 << 20));
    puts("ready");
    fflush(stdout);
    getchar();
    arguments = words + 2;
    std::string name = words[1];
    AFTER((name == "shapes"       ? shapes
           : name == "exceptions" ? exceptions
           : name == "plugins"    ? plugins
           : name == "lookalikes" ? lookalikes
           : name == "small"      ? small_threads
           : name == "forks"      ? forks
                                  : variety)());
    require(!cuCtxSynchronize() && !cuMemFree(memory));
}
