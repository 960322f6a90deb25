#include "collector/stacks/python_others.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collector/base/workers.h"
#include "collector/stacks/python.h"

enum { PIECE_BYTES = 4096, HEAD_BYTES = 256, TABLE_BYTES = 256 << 10 };
enum { STATES_LIMIT = 1024, WALKS_LIMIT = 16 };
enum {
    HANDLE_BYTES = 1024
}; // glibc keeps a thread's id within so much of what pthread_t points to

static int ends[2];
static struct python_threads python;

// The calls are bare, since a sanitiser would itself look at the memory.
static bool peek(void *copy, const char *address, size_t size_bytes) {
    for (size_t done = 0; done < size_bytes; done += PIECE_BYTES) {
        size_t wanted = size_bytes - done < PIECE_BYTES ? size_bytes - done : PIECE_BYTES;
        long got = syscall(SYS_write, ends[1], (uintptr_t)address + done, wanted);
        if (got <= 0 || syscall(SYS_read, ends[0], (char *)copy + done, got) != (long)wanted)
            return false;
    }
    return true;
}

static const char *peek_pointer(const char *object, size_t offset) {
    const char *pointer = NULL;
    return object && peek((void *)&pointer, object + offset, sizeof pointer) ? pointer : NULL;
}

// Gives the code object's fixed part. False if it is something else, or has been freed.
static bool peek_code(char copy[HEAD_BYTES], const char *code) {
    return code && peek(copy, code, python.layout->code_size) &&
           pointer_at(copy, OBJECT_TYPE) == python.code_type && long_at(copy, 0) != 0;
}

static uint32_t peek_text(const char *str) {
    static char copy[HEAD_BYTES + 4 * PYTHON_TEXT_BYTES], scratch[PYTHON_TEXT_BYTES];
    memset(copy, 0, sizeof copy);
    if (!peek(copy, str, python.layout->ascii_data) || !(copy[STR_STATE] & STR_COMPACT))
        return 0;
    size_t start =
        copy[STR_STATE] & STR_ASCII ? python.layout->ascii_data : python.layout->other_data;
    size_t width = (uint8_t)copy[STR_STATE] >> 2 & 7, count = (size_t)long_at(copy, OBJECT_LENGTH);
    count = count < PYTHON_TEXT_BYTES ? count : PYTHON_TEXT_BYTES - 1;
    memcpy(copy + OBJECT_LENGTH, &count, sizeof count);
    if (width > 4 || !peek(copy + start, str + start, count * width))
        return 0;
    return python_code_text(python.layout, copy, scratch);
}

// The copy of the code is made to point at a copy of its table.
static uint32_t peek_line(char code[HEAD_BYTES], int32_t instruction) {
    static char copy[BYTES_DATA + TABLE_BYTES];
    const char *table = pointer_at(code, python.layout->line_table), *own = copy;
    if (!peek(copy, table, BYTES_DATA))
        return 0;
    size_t size_bytes = (size_t)long_at(copy, OBJECT_LENGTH);
    if (size_bytes > TABLE_BYTES || !peek(copy + BYTES_DATA, table + BYTES_DATA, size_bytes))
        return 0;
    memcpy(code + python.layout->line_table, (const void *)&own, sizeof own);
    return python_code_line(python.layout, code, instruction);
}

// Innermost first.
struct chain {
    size_t count;
    bool whole;
    struct python_frame frames[STACK_DEPTH_LIMIT];
};

static void add_frame(struct chain *chain, const char *frame) {
    const struct python_layout *layout = python.layout;
    const char *code = python_frame_code(layout, frame);
    char copy[HEAD_BYTES];
    if ((layout->minor < 12 || frame[layout->owner] < OWNED_BY_NATIVE_STACK_FROM) &&
        peek_code(copy, code))
        chain->count += python_frame_place(layout, frame, copy, &chain->frames[chain->count]);
}

static void read_chain(struct chain *chain, const char *its_state) {
    const struct python_layout *layout = python.layout;
    const char *frame =
        layout->thread_frame
            ? peek_pointer(its_state, layout->thread_frame)
            : peek_pointer(peek_pointer(its_state, layout->thread_cframe), layout->cframe_frame);
    size_t frame_bytes = layout->owner ? layout->owner + 1U : layout->instruction + sizeof(int32_t);
    char copy[HEAD_BYTES];
    chain->count = 0;
    for (int left = 4 * STACK_DEPTH_LIMIT;
         frame && left && chain->count < STACK_DEPTH_LIMIT && peek(copy, frame, frame_bytes);
         left--, frame = pointer_at(copy, layout->previous))
        add_frame(chain, copy);
    chain->whole = !frame;
}

// From the outermost on. The last may have moved within its function.
static size_t count_shared(const struct chain *a, const struct chain *b, bool *moving) {
    size_t shared = 0;
    for (*moving = false; !*moving && shared < a->count && shared < b->count; shared++) {
        const struct python_frame *one = &a->frames[a->count - 1 - shared];
        const struct python_frame *other = &b->frames[b->count - 1 - shared];
        if (one->code != other->code)
            break;
        *moving = one->instruction != other->instruction;
    }
    *moving |= shared != a->count || shared != b->count;
    return shared;
}

static uint32_t read_stack(const char *its_state, bool *moving) {
    static struct chain first, second;
    read_chain(&first, its_state);
    read_chain(&second, its_state);
    size_t shared = count_shared(&first, &second, moving);
    uint32_t id =
        first.whole || !shared ? 0 : tree_intern(&(struct tree_frame){.language = FRAME_CUT});
    for (size_t i = 1; i <= shared; i++) {
        const struct python_frame *found = &first.frames[first.count - i];
        char code[HEAD_BYTES];
        if (!peek_code(code, found->code)) {
            *moving = true;
            break;
        }
        struct tree_frame frame = {.parent = id,
                                   .language = FRAME_PYTHON,
                                   .function = peek_text(pointer_at(code, python.layout->name)),
                                   .file = peek_text(pointer_at(code, python.layout->file)),
                                   .line = peek_line(code, found->instruction)};
        if (!(id = tree_intern(&frame)))
            break;
    }
    return id;
}

// Python knows a thread by its pthread_t. Our own shows where in that the kernel's id is.
static size_t find_id_offset(void) {
    uint32_t words[HANDLE_BYTES / sizeof(uint32_t)], own = (uint32_t)syscall(SYS_gettid);
    if (!peek(words, (const char *)pthread_self(), sizeof words))
        return 0;
    for (size_t i = sizeof words / sizeof *words; i--;)
        if (words[i] == own)
            return i * sizeof *words;
    return 0;
}

// Returns how many, or 0 if the list broke off because a thread ended meanwhile.
static size_t list_states(const char *states[STATES_LIMIT]) {
    const char *next =
        python.first_state ? python.first_state : peek_pointer(python.interpreter, OLD_FIRST_STATE);
    size_t count = 0;
    for (; next && count < STATES_LIMIT; next = peek_pointer(next, STATE_NEXT)) {
        if (peek_pointer(next, STATE_INTERPRETER) != python.interpreter ||
            (count && peek_pointer(next, STATE_PREVIOUS) != states[count - 1]))
            return 0;
        states[count++] = next;
    }
    return count;
}

// A freed state can pass for the end of the list, so two walks must agree on that.
static size_t list_states_surely(const char *states[STATES_LIMIT]) {
    const char *last = NULL;
    for (int left = WALKS_LIMIT; left && interpreter_threads(&python); left--) {
        size_t count = list_states(states);
        if (count && states[count - 1] == last)
            return count;
        last = count ? states[count - 1] : last;
    }
    return 0;
}

static void visit_states(python_stack_visitor *visit, void *context) {
    static const char *states[STATES_LIMIT];
    size_t id_offset = find_id_offset(), count = id_offset ? list_states_surely(states) : 0;
    while (count--) {
        const char *handle = peek_pointer(states[count], python.layout->thread_handle);
        uint32_t thread = (uint32_t)(uintptr_t)peek_pointer(handle, id_offset);
        bool moving = false;
        uint32_t stack = thread ? read_stack(states[count], &moving) : 0;
        if (stack && handle == peek_pointer(states[count], python.layout->thread_handle))
            visit(context, thread, stack, moving);
    }
}

void python_others_each(python_stack_visitor *visit, void *context) {
    if (!workers_files_are_private() || !interpreter_threads(&python) ||
        pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return;
    visit_states(visit, context);
    syscall(SYS_close, ends[0]);
    syscall(SYS_close, ends[1]);
}
