// Rules from libunwind. It is asked to step out of a made-up frame, whose registers and memory say
// where they came from. So it never touches the job's stack, the loader, or the pipe with which it
// tests addresses. It has a link namespace of its own: the job can bind to none of its exports,
// and a job that uses libunwind itself shares no state with it.
#include "collector/stacks/rule.h"

#include <dlfcn.h>
#include <libunwind-x86_64.h>
#include <string.h>

#include "collector/base/workers.h"
#include "collector/log.h"
#include "trace/common/stack_libraries.h"

// No real address has these bits. Reading a made-up address gives that address, marked as read.
#define FROM_SP (UINT64_C(1) << 60)
#define FROM_BP (UINT64_C(2) << 60)
#define READ_ONCE (UINT64_C(4) << 60)
#define READ_TWICE (UINT64_C(8) << 60)
#define MARKS (FROM_SP | FROM_BP | READ_ONCE | READ_TWICE)
#define MIDDLE (UINT64_C(1) << 40)

static struct {
    __typeof__(unw_create_addr_space) *create_space;
    __typeof__(unw_init_remote) *begin;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_register;
    int (*search)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int, void *);
} library;
static _Atomic(unw_addr_space_t) ready_space;

struct question {
    const struct object *object;
    uintptr_t address;
    bool described;
};

// The one form of .eh_frame_hdr that linkers write: these bytes, a pointer, a count, then pairs.
static int find_function(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *function,
                         int in_full, void *context) {
    static const uint8_t usual[] = {1, 0x1b, 0x03, 0x3b};
    struct question *question = context;
    const struct object *object = question->object;
    if (!object->unwind_table || memcmp(object->unwind_table, usual, sizeof usual) != 0)
        return -UNW_EINVAL;
    uint32_t count;
    memcpy(&count, object->unwind_table + 8, sizeof count);
    uintptr_t base = (uintptr_t)object->unwind_table;
    unw_dyn_info_t table = {
        .start_ip = object->start,
        .end_ip = object->end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = base, .table_len = count, .table_data = base + 12}};
    int status = library.search(space, address, &table, function, in_full, context);
    question->described |= status == 0;
    return status < 0 ? -UNW_EINVAL : 0; // told that there is no information, it would guess
}

static void release_function(unw_addr_space_t space, unw_proc_info_t *function, void *context) {
    (void)space, (void)function, (void)context;
}

static int find_generated_code(unw_addr_space_t space, unw_word_t *list, void *context) {
    (void)space, (void)list, (void)context;
    return -UNW_ENOINFO;
}

// It reads whole words, which may reach past the end of a table.
BEFORE_SANITIZERS static int read_memory(unw_addr_space_t space, unw_word_t address,
                                         unw_word_t *value, int writes, void *context) {
    (void)space;
    const struct object *object = ((struct question *)context)->object;
    if (writes || (!(address & MARKS) && (address < object->start || address >= object->end)))
        return -UNW_EINVAL;
    if (address & MARKS)
        *value = address | (address & READ_ONCE ? READ_TWICE : READ_ONCE);
    else
        *value = *(const unw_word_t *)address;
    return 0;
}

static int read_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int writes,
                         void *context) {
    (void)space;
    *value = number == UNW_X86_64_RIP   ? ((struct question *)context)->address
             : number == UNW_X86_64_RSP ? FROM_SP + MIDDLE
             : number == UNW_X86_64_RBP ? FROM_BP + MIDDLE
                                        : 0;
    return *value && !writes ? 0 : -UNW_EBADREG;
}

static struct rule rule_from_caller(unw_word_t ip, unw_word_t top, unw_word_t bp) {
    int64_t offset = (int64_t)((top & ~MARKS) - MIDDLE);
    if ((top & MARKS) == (FROM_BP | READ_ONCE))
        return rule_of(RULE_REALIGNED, offset, 0);
    if (top & READ_ONCE || ip != ((top - 8) | READ_ONCE))
        return (struct rule){.kind = RULE_NONE};
    return rule_of(top & FROM_SP ? RULE_FROM_SP : RULE_FROM_BP, offset,
                   bp == FROM_BP + MIDDLE ? 0 : (int64_t)((bp ^ READ_ONCE) - top));
}

struct rule libunwind_rule(const struct object *object, uintptr_t address) {
    struct question question = {object, address, false};
    unw_cursor_t cursor;
    unw_word_t ip, top, bp;
    int status = library.begin(&cursor, atomic_load(&ready_space), &question);
    if (status == 0)
        status = library.step(&cursor);
    if (status == 0 && question.described)
        return (struct rule){.kind = RULE_OUTERMOST};
    if (status <= 0 || library.get_register(&cursor, UNW_X86_64_RIP, &ip) != 0 ||
        library.get_register(&cursor, UNW_X86_64_RSP, &top) != 0 ||
        library.get_register(&cursor, UNW_X86_64_RBP, &bp) != 0)
        return (struct rule){.kind = RULE_NONE};
    return rule_from_caller(ip, top, bp);
}

// Its first use makes the pipe, and that must be here, among our own descriptors.
static bool set_up(void *handle) {
    static unw_accessors_t accessors = {.find_proc_info = find_function,
                                        .put_unwind_info = release_function,
                                        .get_dyn_info_list_addr = find_generated_code,
                                        .access_mem = read_memory,
                                        .access_reg = read_register};
    const struct loader_function functions[] = {
        {"_Ux86_64_create_addr_space", &library.create_space, false},
        {"_Ux86_64_init_remote", &library.begin, false},
        {"_Ux86_64_step", &library.step, false},
        {"_Ux86_64_get_reg", &library.get_register, false},
        {"_Ux86_64_dwarf_search_unwind_table", &library.search, false}};
    if (loader_fill(handle, functions, sizeof functions / sizeof *functions))
        return false;
    unw_addr_space_t space = library.create_space(&accessors, 0);
    if (!space || library.begin(&(unw_cursor_t){0}, space, &(struct question){.address = 1}) != 0)
        return false;
    atomic_store(&ready_space, space);
    return true;
}

static void load(void *unused) {
    (void)unused;
    loader_enter();
    void *handle = dlmopen(LM_ID_NEWLM, LIBUNWIND_NAME, RTLD_NOW | RTLD_LOCAL);
    if (handle && set_up(handle))
        log_note("stacks are unwound with libunwind");
    else
        log_note("stacks are unwound with libgcc: %s",
                 handle ? LIBUNWIND_NAME " could not be set up" : dlerror());
    loader_leave();
}

void libunwind_start(void) {
    static const struct worker loader = {WORKER_PREFIX "load", load, NULL, true};
    static bool started;
    if (!started)
        started = workers_start(&loader);
}

bool libunwind_is_ready(void) {
    return atomic_load(&ready_space) != NULL;
}
