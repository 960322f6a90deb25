#include "collector/torch/paths.h"

#include <stdio.h>

#include "collector/names.h"

// Paths may take a quarter of the name table. Beyond that, modules are named by their class.
enum { PATHS_LIMIT = NAMES_LIMIT / 4, PATH_BYTES = 1024 };
enum { ENTRIES = 1 << 17, PROBES = 32, NESTING_LIMIT = 64, NAMESAKES_LIMIT = 1000 };

// An entry whose module has died is free for another.
struct entry {
    struct object *module, *weak_reference;
    struct entry *root;
    uint32_t path, class_name;
    uint32_t walk;       // the last that came by
    bool prefixes_paths; // of a root: its own name stands before those of its modules
    bool seen_nested;    // of a root: it has been called in another module, which does not hold it
};

static struct tables {
    struct entry entries[ENTRIES];
    struct entry *holders[NAMES_LIMIT]; // the last to be given each path
} * tables;
static struct object_type *module_type;
static uint32_t walk_count, path_count;

bool paths_init(struct object_type *module_class) {
    module_type = module_class;
    tables = slots_map(sizeof *tables);
    return tables != NULL;
}

static bool is_alive(const struct entry *entry) {
    return entry->module && python.PyWeakref_GetObject(entry->weak_reference) == entry->module;
}

static bool is_root(const struct entry *entry) {
    return entry->root == entry;
}

static struct entry *entry_at(const struct object *module, size_t probe) {
    uint64_t hash = (uintptr_t)module * UINT64_C(0x9e3779b97f4a7c15) >> 40;
    return &tables->entries[(hash + probe) % ENTRIES];
}

static struct entry *find(const struct object *module) {
    for (size_t probe = 0; probe < PROBES; probe++) {
        struct entry *entry = entry_at(module, probe);
        if (entry->module == module && is_alive(entry))
            return entry;
        if (!entry->module)
            break;
    }
    return NULL;
}

static uint32_t class_name_of(const struct object *module) {
    return names_intern(module->type->name, NAME_OF_LABEL);
}

// With no root and no path as yet. NULL if there is no room.
static struct entry *add(struct object *module) {
    size_t probe = 0;
    while (probe < PROBES && is_alive(entry_at(module, probe)))
        probe++;
    struct object *reference = probe < PROBES ? python.PyWeakref_NewRef(module, NULL) : NULL;
    if (!reference) {
        python.PyErr_Clear();
        return NULL;
    }
    struct entry *entry = entry_at(module, probe);
    python.Py_DecRef(entry->weak_reference);
    *entry = (struct entry){module, reference, .class_name = class_name_of(module)};
    return entry;
}

static uint32_t intern_path(const char *path) {
    if (path_count < PATHS_LIMIT)
        return names_intern(path, NAME_OF_LABEL);
    state_lose(LOSS_NAMES, 1);
    return 0;
}

static bool is_held(uint32_t path) {
    const struct entry *holder = tables->holders[path];
    return holder && holder->path == path && is_alive(holder);
}

static void give_path(struct entry *entry, uint32_t path) {
    entry->path = path ? path : entry->class_name;
    if (!path)
        return;
    path_count += !tables->holders[path];
    tables->holders[path] = entry;
}

struct children {
    struct object *dictionary, *module;
    ssize_t position;
    const char *name;
};

static struct children children_of(const struct entry *parent) {
    struct object *dictionary = python_own_attribute(parent->module, "_modules");
    return (struct children){.dictionary =
                                 python_is(dictionary, python.PyDict_Type) ? dictionary : NULL};
}

static bool next_child(struct children *each) {
    struct object *key = NULL;
    while (each->dictionary &&
           python.PyDict_Next(each->dictionary, &each->position, &key, &each->module))
        if (python_is(each->module, module_type) && (each->name = python_text(key)))
            return true;
    return false;
}

static uint32_t path_below(const struct entry *parent, const char *name) {
    static char path[PATH_BYTES];
    if (is_root(parent) && !parent->prefixes_paths)
        return intern_path(name);
    struct text above = names_text(parent->path);
    snprintf(path, sizeof path, "%.*s.%s", (int)above.size, above.data, name);
    return intern_path(path);
}

// A module keeps the first path that it got, for as long as its root is one.
static bool needs_path(const struct entry *entry) {
    return !entry->root || is_root(entry) || !is_root(entry->root) || !is_alive(entry->root);
}

static void name_children(struct entry *parent, unsigned nesting) {
    parent->walk = parent->root->walk = walk_count;
    for (struct children each = children_of(parent);
         nesting < NESTING_LIMIT && next_child(&each);) {
        struct entry *child = find(each.module);
        if ((!child && !(child = add(each.module))) || child->walk == walk_count)
            continue;
        if (needs_path(child)) {
            child->root = parent->root;
            give_path(child, path_below(parent, each.name));
        }
        if (child->root == parent->root)
            name_children(child, nesting + 1);
    }
}

static void walk_from(struct entry *entry) {
    walk_count++;
    name_children(entry, 0);
}

static uint32_t name_for_root(const struct object *module) {
    static char name[PATH_BYTES];
    uint32_t path = intern_path(module->type->name);
    for (unsigned number = 2; path && is_held(path) && number <= NAMESAKES_LIMIT; number++) {
        snprintf(name, sizeof name, "%s#%u", module->type->name, number);
        path = intern_path(name);
    }
    return path;
}

static bool would_clash(const struct entry *root) {
    for (struct children each = children_of(root); next_child(&each);)
        if (is_held(intern_path(each.name)))
            return true;
    return false;
}

static void adopt_if_unknown(struct object *module) {
    struct entry *root = find(module) ? NULL : add(module);
    if (!root)
        return;
    root->root = root;
    give_path(root, name_for_root(module));
    root->prefixes_paths = would_clash(root);
    walk_from(root);
}

// The root need not have been called while the adapter was on, or ever: a job may call only its
// parts, from methods of its own. The frames lead to it.
static void discover(struct object *module) {
    static struct object *owners[NESTING_LIMIT];
    size_t count = python_selves(module_type, owners, NESTING_LIMIT), unknown = 0;
    while (unknown < count && (owners[unknown] == module || !find(owners[unknown])))
        unknown++;
    if (unknown < count)
        walk_from(find(owners[unknown]));
    while (unknown)
        adopt_if_unknown(owners[--unknown]);
    adopt_if_unknown(module);
}

// A collection would run the job's finalizers in the middle of a walk.
__attribute__((cold)) static struct entry *learn(struct object *module, bool nested) {
    if (!python_is(module, module_type))
        return NULL;
    bool was_collecting = python.PyGC_Disable();
    discover(module);
    if (was_collecting)
        python.PyGC_Enable();
    struct entry *entry = find(module);
    if (entry)
        entry->seen_nested = nested;
    return entry;
}

struct module_call paths_name(struct object *module, bool nested) {
    struct entry *entry = find(module);
    if (!entry || (nested && is_root(entry) && !entry->seen_nested))
        entry = learn(module, nested);
    uint32_t class_name = entry ? entry->class_name : class_name_of(module);
    return (struct module_call){.path = entry ? entry->path : class_name, .class_name = class_name};
}
