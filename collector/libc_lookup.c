#include "collector/libc_lookup.h"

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

BEFORE_SANITIZERS static const ElfW(Dyn) * find_entry(const struct link_map *object, long tag) {
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry;
    return NULL;
}

// The loader has added the object's base to these addresses only if it could write them.
BEFORE_SANITIZERS static const void *find_table(const struct link_map *object, long tag) {
    const ElfW(Dyn) *entry = find_entry(object, tag);
    if (!entry)
        return NULL;
    ElfW(Addr) address = entry->d_un.d_ptr;
    return (const void *)(address < object->l_addr ? address + object->l_addr : address);
}

BEFORE_SANITIZERS static bool is_libc(const struct link_map *object) {
    const ElfW(Dyn) *soname = find_entry(object, DT_SONAME);
    const char *strings = find_table(object, DT_STRTAB);
    if (!soname || !strings)
        return false;
    const char *name = strings + soname->d_un.d_val;
    return same(name, "libc.so.6") || same(name, "libdl.so.2");
}

// A GNU hash table: four counts, a Bloom filter, buckets, then chains that end on an odd word.
BEFORE_SANITIZERS static void *find_symbol(const struct link_map *object, const char *name) {
    const uint32_t *table = find_table(object, DT_GNU_HASH);
    const ElfW(Sym) *symbols = find_table(object, DT_SYMTAB);
    const char *strings = find_table(object, DT_STRTAB);
    if (!table || !symbols || !strings)
        return NULL;
    uint32_t hash = 5381, bucket_count = table[0], first_symbol = table[1];
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    const uint32_t *buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof *table);
    const uint32_t *chains = buckets + bucket_count;
    for (uint32_t i = buckets[hash % bucket_count]; i >= first_symbol; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF && same(strings + symbols[i].st_name, name))
            return (void *)(object->l_addr + symbols[i].st_value);
        if (chains[i - first_symbol] & 1)
            break;
    }
    return NULL;
}

BEFORE_SANITIZERS void *libc_lookup(const char *name) {
    for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next) {
        void *address = is_libc(object) ? find_symbol(object, name) : NULL;
        if (address)
            return address;
    }
    return NULL;
}
