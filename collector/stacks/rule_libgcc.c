// Rules from libgcc's unwinder, of which the shim has a hidden copy.
#include "collector/stacks/rule.h"

enum { DWARF_BP = 6, DWARF_SP = 7, DWARF_RETURN = 16, DWARF_COLUMNS = 18 };
enum { SAVED_NOWHERE = 0, SAVED_AT_OFFSET = 1, SAVED_UNDEFINED_FROM = 6 };

// An interface that libgcc has kept unchanged since GCC 3, and declares in no header.
struct frame_state {
    void *top, *exception;
    long top_offset, argument_bytes, offsets[DWARF_COLUMNS];
    unsigned short top_register, return_column;
    char saved[DWARF_COLUMNS];
};
struct frame_state *frame_state_for(uintptr_t address,
                                    struct frame_state *out) __asm__("__frame_state_for");
const void *find_description(uintptr_t address, void *bases[3]) __asm__("_Unwind_Find_FDE");

// A recent libgcc finds tables through this, which glibc has had only since 2.35.
struct found_object {
    uint64_t flags;
    uintptr_t start, end;
    const void *link_map, *unwind_table;
};
int find_object(uintptr_t address, struct found_object *found) __asm__("_dl_find_object");

int find_object(uintptr_t address, struct found_object *found) {
    uint16_t id = objects_add(address);
    if (!id)
        return -1;
    const struct object *object = objects_at(id);
    *found = (struct found_object){0, object->start, object->end, NULL, object->unwind_table};
    return 0;
}

struct rule libgcc_rule(uintptr_t address) {
    const struct rule none = {.kind = RULE_NONE};
    struct frame_state frame;
    if (!find_description(address, (void *[3]){0}))
        return none;
    // It tells nothing of a top that is given by an expression. The walk checks this guess.
    if (!frame_state_for(address, &frame))
        return rule_of(RULE_REALIGNED, -8, 0);
    if (frame.saved[DWARF_RETURN] >= SAVED_UNDEFINED_FROM)
        return (struct rule){.kind = RULE_OUTERMOST};
    bool saves_bp = frame.saved[DWARF_BP] == SAVED_AT_OFFSET;
    if (frame.saved[DWARF_RETURN] != SAVED_AT_OFFSET || frame.offsets[DWARF_RETURN] != -8 ||
        (!saves_bp && frame.saved[DWARF_BP] != SAVED_NOWHERE) ||
        (frame.top_register != DWARF_SP && frame.top_register != DWARF_BP))
        return none;
    return rule_of(frame.top_register == DWARF_SP ? RULE_FROM_SP : RULE_FROM_BP, frame.top_offset,
                   saves_bp ? frame.offsets[DWARF_BP] : 0);
}
