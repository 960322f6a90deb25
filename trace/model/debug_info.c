// libdw's higher layer, libdwfl, is not used: it would ask debuginfod servers.
#include "trace/model/debug_info.h"

#include "trace/common/stack_libraries.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// clang-format off
#define LIBDW_FUNCTIONS(F)                                                                    \
    F(dwarf_begin) F(dwarf_end) F(dwarf_getelf) F(dwelf_elf_gnu_build_id) F(dwarf_addrdie)    \
    F(dwarf_nextcu) F(dwarf_offdie) F(dwarf_haspc) F(dwarf_getsrc_die) F(dwarf_linesrc)       \
    F(dwarf_lineno) F(dwarf_child) F(dwarf_siblingof) F(dwarf_tag) F(dwarf_attr_integrate)    \
    F(dwarf_formstring) F(dwarf_formudata) F(dwarf_getsrcfiles) F(dwarf_filesrc)
// clang-format on

enum { NESTING_LIMIT = 128 };

static struct {
#define DECLARE(name) __typeof__(name) *name;
    LIBDW_FUNCTIONS(DECLARE)
} dw;

struct debug_info {
    int fd;
    Dwarf *dwarf;
    struct dictionary paths;
};

static bool fill(void *library) {
#define FILL(name)                   \
    dw.name = dlsym(library, #name); \
    if (!dw.name)                    \
        return false;
    LIBDW_FUNCTIONS(FILL)
    return true;
}

static char problem[512];

static void load_library(void) {
    void *library = dlopen(LIBDW_NAME, RTLD_NOW | RTLD_LOCAL);
    if (!library || !fill(library))
        snprintf(problem, sizeof problem, "%s", dlerror());
}

const char *debug_info_problem(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    return problem[0] ? problem : NULL;
}

void debug_info_close(struct debug_info *info) {
    if (!info)
        return;
    dw.dwarf_end(info->dwarf);
    close(info->fd);
    dictionary_free(&info->paths);
    free(info);
}

static bool has_build_id(Dwarf *dwarf, struct text wanted) {
    const void *id;
    ssize_t size = dw.dwelf_elf_gnu_build_id(dw.dwarf_getelf(dwarf), &id);
    return size > 0 && text_equal((struct text){id, (uint32_t)size}, wanted);
}

// The path comes from a trace, so it may name a device or a pipe. Frees it.
static struct debug_info *open_file(char *path, struct text build_id) {
    struct stat status;
    bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    int fd = is_file ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    struct debug_info *info = fd < 0 ? NULL : heap_zeroed(1, sizeof *info);
    if (info)
        *info = (struct debug_info){.fd = fd, .dwarf = dw.dwarf_begin(fd, DWARF_C_READ)};
    if (info && (!info->dwarf || !has_build_id(info->dwarf, build_id))) {
        if (info->dwarf)
            warning("%s is not the build that was traced, so it gives no lines", path);
        debug_info_close(info);
        info = NULL;
    }
    free(path);
    return info;
}

static char *installed_path(struct text build_id) {
    char *hex = heap_zeroed(build_id.size + 1, 2);
    for (size_t i = 0; i < build_id.size; i++)
        snprintf(hex + 2 * i, 3, "%02x", (uint8_t)build_id.data[i]);
    char *path = heap_printf("/usr/lib/debug/.build-id/%.2s/%s.debug", hex, hex + 2);
    free(hex);
    return path;
}

struct debug_info *debug_info_open(struct text path, struct text build_id) {
    if (!build_id.size || debug_info_problem())
        return NULL;
    struct debug_info *info = open_file(heap_printf("%s", path.data), build_id);
    if (!info)
        info = open_file(heap_printf("%s.debug", path.data), build_id);
    return info ? info : open_file(installed_path(build_id), build_id);
}

// Clang writes no index of addresses.
static bool find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *unit) {
    if (dw.dwarf_addrdie(dwarf, address, unit))
        return true;
    size_t header_bytes;
    for (Dwarf_Off at = 0, next;
         dw.dwarf_nextcu(dwarf, at, &next, &header_bytes, NULL, NULL, NULL) == 0; at = next)
        if (dw.dwarf_offdie(dwarf, at + header_bytes, unit) && dw.dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

struct nest {
    Dwarf_Die functions[NESTING_LIMIT]; // outermost first
    size_t count;
};

// A lambda's code is described inside the function that it was written in, whose own addresses do
// not include it; so all that can hold a function is searched.
static bool descend(Dwarf_Die *parent, uint64_t address, struct nest *nest, unsigned depth) {
    Dwarf_Die child;
    int status = depth < NESTING_LIMIT ? dw.dwarf_child(parent, &child) : 1;
    for (; status == 0; status = dw.dwarf_siblingof(&child, &child)) {
        int tag = dw.dwarf_tag(&child);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if (is_function && dw.dwarf_haspc(&child, address) > 0) {
            nest->functions[nest->count++] = child;
            descend(&child, address, nest, depth + 1);
            return true;
        }
        if ((tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || tag == DW_TAG_namespace ||
             tag == DW_TAG_structure_type || tag == DW_TAG_class_type) &&
            descend(&child, address, nest, depth + 1))
            return true;
    }
    return false;
}

static const char *text_in(Dwarf_Die *entry, unsigned name) {
    return dw.dwarf_formstring(dw.dwarf_attr_integrate(entry, name, &(Dwarf_Attribute){0}));
}

static bool number_in(Dwarf_Die *entry, unsigned name, Dwarf_Word *number) {
    Dwarf_Attribute attribute;
    return dw.dwarf_formudata(dw.dwarf_attr_integrate(entry, name, &attribute), number) == 0;
}

static struct text whole_path(struct debug_info *info, Dwarf_Die *unit, const char *file) {
    const char *folder = text_in(unit, DW_AT_comp_dir);
    if (!file || file[0] == '/' || !folder || folder[0] != '/')
        return text_of(file);
    char *path = heap_printf("%s/%s", folder, file);
    struct text kept = dictionary_keep(&info->paths, text_of(path));
    free(path);
    return kept;
}

static struct frame line_at(struct debug_info *info, Dwarf_Die *unit, uint64_t address) {
    Dwarf_Line *row = dw.dwarf_getsrc_die(unit, address);
    int line;
    if (!row || dw.dwarf_lineno(row, &line) != 0)
        return (struct frame){0};
    return (struct frame){.file = whole_path(info, unit, dw.dwarf_linesrc(row, NULL, NULL)),
                          .line = (uint32_t)line};
}

static struct frame call_of(struct debug_info *info, Dwarf_Die *unit, Dwarf_Die *inlined) {
    Dwarf_Files *files;
    Dwarf_Word file, line;
    if (!number_in(inlined, DW_AT_call_file, &file) ||
        !number_in(inlined, DW_AT_call_line, &line) ||
        dw.dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return (struct frame){0};
    return (struct frame){.file = whole_path(info, unit, dw.dwarf_filesrc(files, file, NULL, NULL)),
                          .line = (uint32_t)line};
}

size_t debug_info_find(struct debug_info *info, uint64_t address, struct frame *frames,
                       size_t limit) {
    Dwarf_Die unit;
    struct nest nest = {.count = 0};
    if (!find_unit(info->dwarf, address, &unit))
        return 0;
    descend(&unit, address, &nest, 0);
    frames[0] = line_at(info, &unit, address);
    if (!nest.count || nest.count > limit)
        return nest.count ? 0 : 1;
    for (size_t i = 0; i < nest.count; i++) {
        Dwarf_Die *function = &nest.functions[nest.count - 1 - i];
        const char *name = text_in(function, DW_AT_linkage_name);
        frames[i].function = text_of(name ? name : text_in(function, DW_AT_name));
        if (i + 1 < nest.count)
            frames[i + 1] = call_of(info, &unit, function);
    }
    return nest.count;
}
