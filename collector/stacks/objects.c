#include "collector/stacks/objects.h"

#include <link.h>
#include <string.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "collector/base/slots.h"

enum { MARK_LIMIT_BYTES = 64 << 10 };

static _Atomic(void *) shared_table;
static atomic_size_t used;

static struct object *table(void) {
    return slots_map_once(&shared_table, OBJECTS_LIMIT * sizeof(struct object));
}

const struct object *objects_at(uint16_t id) {
    return &table()[id - 1];
}

size_t objects_count(void) {
    return atomic_load(&used);
}

uint16_t objects_find(uintptr_t address) {
    for (uint16_t id = (uint16_t)objects_count(); id; id--) {
        const struct object *object = objects_at(id);
        if (atomic_load(&object->loaded) && object->start <= address && address < object->end)
            return id;
    }
    return 0;
}

static void set_mark(struct object *object, const ElfW(Phdr) * segment) {
    size_t size = segment->p_filesz < MARK_LIMIT_BYTES ? segment->p_filesz : MARK_LIMIT_BYTES;
    const void *bytes = (const void *)(object->bias + segment->p_vaddr);
    object->mark = (struct object_mark){segment->p_offset, XXH3_64bits(bytes, size), size};
}

static void read_notes(struct object *object, const ElfW(Phdr) * segment) {
    size_t slack = segment->p_align == 8 ? 7 : 3;
    const char *notes = (const char *)(object->bias + segment->p_vaddr);
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_filesz;) {
        ElfW(Nhdr) note;
        memcpy(&note, notes + at, sizeof note);
        size_t name = at + sizeof note, value = (name + note.n_namesz + slack) & ~slack;
        at = (value + note.n_descsz + slack) & ~slack;
        if (value + note.n_descsz <= segment->p_filesz && note.n_type == NT_GNU_BUILD_ID &&
            note.n_namesz == sizeof "GNU" && !memcmp(notes + name, "GNU", sizeof "GNU") &&
            note.n_descsz <= BUILD_ID_LIMIT_BYTES) {
            memcpy(object->build_id, notes + value, note.n_descsz);
            object->build_id_bytes = (uint8_t)note.n_descsz;
            set_mark(object, segment);
        }
    }
}

// A tool that rewrites libraries may leave a header that points at nothing.
static bool is_mapped(const struct loaded_object *loaded, const ElfW(Phdr) * part) {
    const ElfW(Phdr) *segments = loaded->segments;
    for (const ElfW(Phdr) *each = segments; each < segments + loaded->segment_count; each++)
        if (each->p_type == PT_LOAD && each->p_flags & PF_R && each->p_vaddr <= part->p_vaddr &&
            part->p_vaddr + part->p_filesz <= each->p_vaddr + each->p_filesz)
            return true;
    return false;
}

static void read_segments(struct object *object, const struct loaded_object *loaded) {
    const ElfW(Phdr) *segments = loaded->segments;
    for (const ElfW(Phdr) *each = segments; each < segments + loaded->segment_count; each++) {
        if (each->p_type == PT_NOTE && is_mapped(loaded, each))
            read_notes(object, each);
        if (each->p_type != PT_GNU_EH_FRAME || !is_mapped(loaded, each))
            continue;
        object->unwind_table = (const uint8_t *)(object->bias + each->p_vaddr);
        if (!object->build_id_bytes)
            set_mark(object, each);
    }
}

// The path starts as zeros, and its last byte is never written.
static void set_path(char path[PATH_MAX], const char *given) {
    if (!given[0] && readlink(OBJECTS_PROGRAM_LINK, path, PATH_MAX - 1) > 0)
        return;
    if (given[0] && given[0] != '/' && getcwd(path, PATH_MAX - 1))
        path[strlen(path)] = '/';
    size_t size = strlen(path);
    memcpy(path + size, given, strnlen(given, PATH_MAX - 1 - size));
}

uint16_t objects_add(uintptr_t address) {
    uint16_t id = objects_find(address);
    struct loaded_object loaded;
    size_t index;
    if (id || !table() || !loader_find_address((const void *)address, &loaded) ||
        !slots_claim(&used, 1, OBJECTS_LIMIT, &index))
        return id;
    struct object *object = &table()[index];
    object->is_program = !loaded.path[0];
    object->start = loaded.start;
    object->end = loaded.end;
    object->bias = loaded.elf.base;
    read_segments(object, &loaded);
    set_path(object->path, loaded.path);
    atomic_store(&object->loaded, true);
    return (uint16_t)(index + 1);
}

static bool is_still_there(const struct object *object) {
    struct loaded_object loaded;
    return loader_find_address((const void *)object->start, &loaded) &&
           loaded.start == object->start && loaded.end == object->end;
}

bool objects_notice_unloads(void) {
    static atomic_ullong unloads_seen;
    struct loaded_object any;
    if (!objects_count() || !loader_find_name("", &any) ||
        atomic_load(&unloads_seen) == any.unloads)
        return false;
    bool noticed = false;
    for (struct object *object = table(); object < table() + objects_count(); object++) {
        if (atomic_load(&object->loaded) && !is_still_there(object)) {
            atomic_store(&object->loaded, false);
            noticed = true;
        }
    }
    atomic_store(&unloads_seen, any.unloads);
    return noticed;
}
