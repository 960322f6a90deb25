#include "preload/rebinding.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

struct search {
    const struct loaded_object *object;
    const char *prefix;
    rebinding_chooser *choose;
};

// The loader protects only the whole pages of that segment.
static bool is_read_only(const struct loaded_object *object, uintptr_t page, uintptr_t page_bytes) {
    const ElfW(Phdr) *segments = object->segments;
    for (size_t i = 0; i < object->segment_count; i++) {
        uintptr_t start = object->elf.base + segments[i].p_vaddr;
        if (segments[i].p_type == PT_GNU_RELRO)
            return (start & -page_bytes) <= page &&
                   page < ((start + segments[i].p_memsz) & -page_bytes);
    }
    return false;
}

static bool store(const struct loaded_object *object, void **entry, void *target) {
    if (__atomic_load_n(entry, __ATOMIC_RELAXED) == target)
        return true;
    uintptr_t page_bytes = (uintptr_t)getpagesize(), page = (uintptr_t)entry & -page_bytes;
    bool guarded = is_read_only(object, page, page_bytes);
    if (guarded && mprotect((void *)page, page_bytes, PROT_READ | PROT_WRITE) != 0)
        return false;
    __atomic_store_n(entry, target, __ATOMIC_RELEASE);
    if (guarded)
        mprotect((void *)page, page_bytes, PROT_READ);
    return true;
}

static size_t apply_to(const struct search *search, long table_tag, long size_tag, size_t first) {
    struct elf_object elf = search->object->elf;
    const ElfW(Rela) *rows = libc_lookup_table(elf, table_tag);
    const ElfW(Sym) *symbols = libc_lookup_table(elf, DT_SYMTAB);
    const char *strings = libc_lookup_table(elf, DT_STRTAB);
    size_t count =
        rows && symbols && strings ? libc_lookup_number(elf, size_tag) / sizeof *rows : 0;
    size_t bound = 0;
    for (size_t i = first; i < count; i++) {
        uint64_t type = ELF64_R_TYPE(rows[i].r_info);
        if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT)
            continue;
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(rows[i].r_info)];
        const char *name = strings + symbol->st_name;
        if (symbol->st_shndx != SHN_UNDEF || !libc_starts_with(name, search->prefix))
            continue;
        void *target = search->choose(name, search->object);
        bound += target && store(search->object, (void **)(elf.base + rows[i].r_offset), target);
    }
    return bound;
}

// The relocations that name no symbol come first, and are most of a large library's.
size_t rebinding_apply(const struct loaded_object *object, const char *prefix,
                       rebinding_chooser *choose) {
    struct search search = {object, prefix, choose};
    return apply_to(&search, DT_JMPREL, DT_PLTRELSZ, 0) +
           apply_to(&search, DT_RELA, DT_RELASZ, libc_lookup_number(object->elf, DT_RELACOUNT));
}
