#include "collector/stacks/elf_symbols.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "collector/names.h"

enum { BATCH_SYMBOLS = 8192, USUAL_NAME_BYTES = 512, LONGEST_NAME_BYTES = 16 << 10 };

struct file {
    int fd;
    Elf64_Shdr symbols, strings;
    union {
        Elf64_Sym symbols[BATCH_SYMBOLS];
        char bytes[BATCH_SYMBOLS * sizeof(Elf64_Sym)];
    } buffer;
};

static bool read_at(const struct file *file, void *out, size_t size_bytes, uint64_t offset) {
    return pread(file->fd, out, size_bytes, (off_t)offset) == (ssize_t)size_bytes;
}

static bool bears_mark(struct file *file, struct object_mark mark) {
    struct stat status;
    return fstat(file->fd, &status) == 0 && S_ISREG(status.st_mode) && mark.size_bytes &&
           mark.size_bytes <= sizeof file->buffer &&
           read_at(file, file->buffer.bytes, mark.size_bytes, mark.offset) &&
           XXH3_64bits(file->buffer.bytes, mark.size_bytes) == mark.hash;
}

// The full table if there is one, and else that of the exports.
static bool find_tables(struct file *file) {
    Elf64_Ehdr header;
    Elf64_Shdr section;
    if (!read_at(file, &header, sizeof header, 0) || header.e_shentsize != sizeof section)
        return false;
    for (size_t i = 0; i < header.e_shnum && file->symbols.sh_type != SHT_SYMTAB; i++) {
        if (!read_at(file, &section, sizeof section, header.e_shoff + i * sizeof section))
            return false;
        if (section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM)
            file->symbols = section;
    }
    return file->symbols.sh_size &&
           read_at(file, &file->strings, sizeof section,
                   header.e_shoff + file->symbols.sh_link * sizeof section);
}

// Only a symbol that covers an address names it: in a stripped file the nearest is a stranger.
static void offer(const Elf64_Sym *symbol, struct wanted_symbol *wanted, size_t count) {
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF)
        return;
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (wanted[middle].place->address < symbol->st_value)
            low = middle + 1;
        else
            high = middle;
    }
    bool is_global = ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL;
    for (; low < count && wanted[low].place->address - symbol->st_value < symbol->st_size; low++)
        if (!wanted[low].name_offset || is_global > wanted[low].is_global)
            wanted[low] = (struct wanted_symbol){wanted[low].place, symbol->st_name, is_global};
}

static void scan(struct file *file, struct wanted_symbol *wanted, size_t count) {
    size_t total = file->symbols.sh_size / sizeof(Elf64_Sym);
    for (size_t done = 0; done < total; done += BATCH_SYMBOLS) {
        size_t batch = total - done < BATCH_SYMBOLS ? total - done : BATCH_SYMBOLS;
        if (!read_at(file, file->buffer.symbols, batch * sizeof(Elf64_Sym),
                     file->symbols.sh_offset + done * sizeof(Elf64_Sym)))
            return;
        for (size_t i = 0; i < batch; i++)
            offer(&file->buffer.symbols[i], wanted, count);
    }
}

// Without the version that may follow an at sign.
static uint32_t read_name(struct file *file, uint32_t offset) {
    char *name = file->buffer.bytes;
    off_t place = (off_t)(file->strings.sh_offset + offset);
    ssize_t size = pread(file->fd, name, USUAL_NAME_BYTES, place);
    if (size == USUAL_NAME_BYTES && !memchr(name, '\0', USUAL_NAME_BYTES))
        size = pread(file->fd, name, LONGEST_NAME_BYTES, place);
    if (size <= 0)
        return 0;
    name[size] = '\0';
    name[strcspn(name, "@")] = '\0';
    return names_intern(name, NAME_OF_CODE);
}

static void name_all(struct file *file, struct wanted_symbol *wanted, size_t count) {
    scan(file, wanted, count);
    for (size_t i = 0; i < count; i++)
        if (wanted[i].name_offset && wanted[i].name_offset < file->strings.sh_size)
            atomic_store(&wanted[i].place->function, read_name(file, wanted[i].name_offset));
}

void elf_symbols_find(const struct object *object, struct wanted_symbol *wanted, size_t count) {
    struct file *file = calloc(1, sizeof *file);
    if (!file)
        return;
    // The link still leads to a program that has been deleted or replaced.
    file->fd = open(object->is_program ? OBJECTS_PROGRAM_LINK : object->path,
                    O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file->fd >= 0) {
        if (bears_mark(file, object->mark) && find_tables(file))
            name_all(file, wanted, count);
        close(file->fd);
    }
    free(file);
}
