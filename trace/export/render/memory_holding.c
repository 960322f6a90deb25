// Who held the memory, as text.
#include "trace/export/render/memory.h"

#include "trace/export/render/screen.h"

#include <string.h>

enum { NAME_AT = 29, OWNERS_SHOWN = 4, STACK_FRAMES_SHOWN = 8 };

const char *const render_memory_nameless[HELD_BY_LIMIT] = {
    [HELD_BY_ROLE] = "(not listed)",     [HELD_BY_PHASE] = "(phase unknown)",
    [HELD_BY_MODULE] = "(in no module)", [HELD_BY_LINE] = "(no stack)",
    [HELD_BY_SIZE] = "(not listed)",     [HELD_BY_STACK] = "(no stack)"};

struct words render_device(unsigned device) {
    struct words words = {"the host"};
    if (device != DEVICE_HOST)
        snprintf(words.text, sizeof words.text, "GPU %u", device);
    return words;
}

void render_part(struct sentence *sentence, struct maybe bytes, const char *what) {
    if (bytes.value)
        sentence_add(sentence, "%s%s %s", *sentence->text ? ", " : "",
                     words_bytes(bytes.value).text, what);
}

void render_when(struct sentence *sentence, struct maybe step, enum step_phase phase) {
    if (step.known)
        sentence_add(sentence, " in step %s", words_count(step.value).text);
    if (phase != STEP_PHASE_NONE)
        sentence_add(sentence, " (%s)", words_phase(phase));
}

char *render_tail(struct text text, size_t width) {
    char *printable = text_printable(text);
    size_t length = strlen(printable), from = 0;
    if (length <= width)
        return printable;
    for (size_t least = length - width + 3, limit = least; from < least; limit++)
        from = text_cut(printable, limit);
    char *tail = heap_printf("...%s", printable + from);
    free(printable);
    return tail;
}

static void print_name(FILE *out, struct text name) {
    char *tail = render_tail(name, screen_columns(out) - NAME_AT);
    fprintf(out, "%s\n", tail);
    free(tail);
}

// Innermost first, a frame to a line.
static void print_stack(FILE *out, struct text stack) {
    size_t end = stack.size;
    for (size_t shown = 0; end && shown < STACK_FRAMES_SHOWN; shown++) {
        size_t start = end;
        while (start && (start < 3 || memcmp(stack.data + start - 3, " > ", 3) != 0))
            start--;
        fprintf(out, "%*s", shown ? NAME_AT : 0, "");
        print_name(out, (struct text){stack.data + start, (uint32_t)(end - start)});
        end = floored_difference(start, 3);
    }
    if (end)
        fprintf(out, "%*s...\n", NAME_AT, "");
}

static void print_group(FILE *out, const struct holder *group, uint64_t all_bytes,
                        enum held_by by) {
    fprintf(out, "  %9s %6s %8s  ", words_bytes(group->bytes).text,
            words_share(group->bytes, all_bytes).text,
            words_maybe(words_count, known_if(group->blocks > 0, group->blocks)).text);
    struct text name = group->name.size ? group->name : text_of(render_memory_nameless[by]);
    if (by == HELD_BY_STACK)
        print_stack(out, name);
    else
        print_name(out, name);
}

void render_groups(FILE *out, const struct holding *holding, enum held_by by, size_t top) {
    const holder_list *groups = &holding->groups[by];
    uint64_t all_bytes = capped_sum(holding->bytes, holding->excess_bytes);
    size_t shown = groups->count - 1 <= top ? groups->count : lesser(top, groups->count);
    struct holder rest = {0};
    fprintf(out, "  %9s %6s %8s  %s%s\n", "size", "share", "blocks", render_memory_tables[by],
            by == HELD_BY_PHASE  ? " of birth"
            : by == HELD_BY_SIZE ? " of each"
                                 : "");
    for (size_t i = 0; i < shown; i++)
        print_group(out, &groups->items[i], all_bytes, by);
    for (size_t i = shown; i < groups->count; i++) {
        capped_add(&rest.bytes, groups->items[i].bytes);
        rest.blocks += groups->items[i].blocks;
    }
    char *name = heap_printf("(%s)", words_counted(groups->count - shown, "other").text);
    rest.name = text_of(name);
    if (shown < groups->count)
        print_group(out, &rest, all_bytes, by);
    free(name);
    if (by == HELD_BY_ROLE)
        screen_wrap(out, "", 2,
                    holding->basis == BASIS_PHASES
                        ? "Roles are inferred from the phase of each block's birth and death, and "
                          "from sizes that match the parameters'."
                        : "No backward pass was seen, so roles are inferred from age alone: "
                          "parameters include any cache made at the start.");
}

static void print_part(FILE *out, const char *what, struct maybe bytes, struct maybe all) {
    if (bytes.known)
        fprintf(out, "  %9s %6s  %s\n", words_bytes(bytes.value).text,
                words_share(bytes.value, all.value).text, what);
}

static void print_owners(FILE *out, const holder_list *owners) {
    if (owners->count == 1 && !owners->items[0].name.data)
        return;
    for (size_t i = 0; i < lesser(owners->count, OWNERS_SHOWN); i++) {
        const struct holder *owner = &owners->items[i];
        char *name = screen_clip(owner->name.data ? owner->name : text_of("(owner unknown)"), 44);
        fprintf(out, "%20s%9s  %s\n", "", words_bytes(owner->bytes).text, name);
        free(name);
    }
    if (owners->count > OWNERS_SHOWN)
        fprintf(out, "%31s(%s)\n", "", words_counted(owners->count - OWNERS_SHOWN, "other").text);
}

static void print_account(FILE *out, const struct account *account) {
    struct maybe all = account->used_bytes;
    fprintf(out, "  %9s %6s  %s\n", "size", "share", "part of the GPU's use");
    print_part(out, "allocated to tensors", account->allocated_bytes, all);
    print_part(out, "reserved by the framework, but unused", account->unused_bytes, all);
    print_part(out,
               account->allocated_bytes.known ? "CUDA allocations outside the framework"
                                              : "CUDA allocations",
               account->cuda_bytes, all);
    print_owners(out, &account->owners);
    print_part(out, "left over in this process: context and libraries", account->context_bytes,
               all);
    print_part(out, "other processes and the driver", account->others_bytes, all);
    print_part(out, "left over: context, libraries, other processes", account->unexplained_bytes,
               all);
    print_part(out, "in use on the whole GPU", all, all);
    if (!all.known)
        fprintf(out, "  %9s %6s  %s\n", "unknown", "",
                "the rest: the GPU's own figure was not read at this level");
}

void render_holding(FILE *out, const struct holding *holding, size_t top) {
    for (enum held_by by = 0; by < HELD_BY_STACK; by++) {
        bool named = holding->has_lines || holding->groups[HELD_BY_MODULE].count;
        if (holding->groups[by].count && !(by == HELD_BY_SIZE && named)) {
            putc('\n', out);
            render_groups(out, holding, by, by <= HELD_BY_PHASE ? SIZE_MAX : top);
        }
    }
    if (holding->unlisted_bytes)
        fprintf(out, "  %s of it is in blocks that the trace does not list.\n",
                words_bytes(holding->unlisted_bytes).text);
    if (holding->excess_bytes)
        fprintf(out, "  The blocks add up to %s too much: the trace lacks some frees.\n",
                words_bytes(holding->excess_bytes).text);
    if (holding->account.allocated_bytes.known || holding->account.cuda_bytes.known) {
        putc('\n', out);
        print_account(out, &holding->account);
    }
}

void render_leak(FILE *out, const struct leak *leak) {
    static const char *const kinds[SERIES_LIMIT] = {[SERIES_TENSORS] = "tensors",
                                                    [SERIES_CUDA] = "CUDA allocations",
                                                    [SERIES_HOST_TENSORS] = "tensors",
                                                    [SERIES_PINNED] = "pinned memory"};
    struct sentence sentence = {0};
    sentence_add(&sentence, "%s a step of %s on %s", words_bytes(leak->bytes_per_step).text,
                 kinds[leak->series], render_device(leak->device).text);
    if (leak->site.line.data)
        sentence_add(&sentence, ", at %.300s", leak->site.line.data);
    if (leak->module.data)
        sentence_add(&sentence, ", in module %.100s", leak->module.data);
    if (leak->phase != STEP_PHASE_NONE)
        sentence_add(&sentence, " (%s)", words_phase(leak->phase));
    screen_say(out, "LEAK", "%s: %s in %s from %s, %s to %s, never freed.%s", sentence.text,
               words_bytes(leak->bytes).text, words_counted(leak->blocks, "block").text,
               words_counted(leak->steps, "step").text, words_count(leak->first_step).text,
               words_count(leak->last_step).text,
               leak->site.has_lines ? "" : " GPUSHIM_RECORD=+stacks names the line.");
}
