#include "collector/base/libc_lookup.h"

#include <link.h>
#include <stddef.h>

BEFORE_SANITIZERS bool libc_starts_with(const char *text, const char *start) {
    while (*start && *text == *start)
        text++, start++;
    return !*start;
}

BEFORE_SANITIZERS static bool same(const char *a, const char *b) {
    return libc_starts_with(a, b) && libc_starts_with(b, a);
}

BEFORE_SANITIZERS static const ElfW(Dyn) * find_entry(struct elf_object object, long tag) {
    for (const ElfW(Dyn) *entry = object.dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry;
    return NULL;
}

// The loader has added the object's base to these addresses only if it could write them.
BEFORE_SANITIZERS const void *libc_lookup_table(struct elf_object object, long tag) {
    const ElfW(Dyn) *entry = find_entry(object, tag);
    if (!entry)
        return NULL;
    ElfW(Addr) address = entry->d_un.d_ptr;
    return (const void *)(address < object.base ? address + object.base : address);
}

uint64_t libc_lookup_number(struct elf_object object, long tag) {
    const ElfW(Dyn) *entry = find_entry(object, tag);
    return entry ? entry->d_un.d_val : 0;
}

bool libc_lookup_needs(struct elf_object object, const char *start) {
    const char *strings = libc_lookup_table(object, DT_STRTAB);
    for (const ElfW(Dyn) *entry = object.dynamic; strings && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && libc_starts_with(strings + entry->d_un.d_val, start))
            return true;
    return false;
}

BEFORE_SANITIZERS static bool is_libc(struct elf_object object) {
    const ElfW(Dyn) *soname = find_entry(object, DT_SONAME);
    const char *strings = libc_lookup_table(object, DT_STRTAB);
    if (!soname || !strings)
        return false;
    const char *name = strings + soname->d_un.d_val;
    return same(name, "libc.so.6") || same(name, "libdl.so.2");
}

BEFORE_SANITIZERS static void *defined_as(struct elf_object object, size_t index,
                                          const char *name) {
    const ElfW(Sym) *symbol = (const ElfW(Sym) *)libc_lookup_table(object, DT_SYMTAB) + index;
    const char *strings = libc_lookup_table(object, DT_STRTAB);
    bool matches = symbol->st_shndx != SHN_UNDEF && same(strings + symbol->st_name, name);
    return matches ? (void *)(object.base + symbol->st_value) : NULL;
}

// Four counts, a Bloom filter, buckets, then chains that end on an odd word.
BEFORE_SANITIZERS static void *search_gnu_table(struct elf_object object, const uint32_t *table,
                                                const char *name) {
    uint32_t hash = 5381, bucket_count = table[0], first_symbol = table[1];
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    const uint32_t *buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof *table);
    const uint32_t *chains = buckets + bucket_count;
    for (uint32_t i = buckets[hash % bucket_count]; i && i >= first_symbol; i++) {
        void *address = defined_as(object, i, name);
        if (address || chains[i - first_symbol] & 1)
            return address;
    }
    return NULL;
}

BEFORE_SANITIZERS void *libc_lookup_in(struct elf_object object, const char *name) {
    const uint32_t *table = libc_lookup_table(object, DT_GNU_HASH);
    if (table)
        return table[0] ? search_gnu_table(object, table, name) : NULL;
    // The older kind of table is rare, and serves here only to count the symbols.
    table = libc_lookup_table(object, DT_HASH);
    void *address = NULL;
    for (uint32_t i = 0; table && i < table[1] && !address; i++)
        address = defined_as(object, i, name);
    return address;
}

BEFORE_SANITIZERS void *libc_lookup(const char *name) {
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        struct elf_object object = {map->l_addr, map->l_ld};
        void *address = is_libc(object) ? libc_lookup_in(object, name) : NULL;
        if (address)
            return address;
    }
    return NULL;
}
