#include "collector/stacks/stacks.h"

uint32_t stacks_capture(struct thread *thread) {
    (void)thread;
    return 0;
}

uint32_t stacks_capture_python(struct thread *thread) {
    (void)thread;
    return 0;
}

uint32_t stacks_of_caller(const void *return_address) {
    (void)return_address;
    return 0;
}
