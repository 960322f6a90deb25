#include "trace/import/sqlite/nvtx_labels.h"

#include <ctype.h>
#include <string.h>

static const char node_prefix[] = "autograd::engine::evaluate_function: ";

static const char *find(struct text text, const char *word) {
    return text.size ? memmem(text.data, text.size, word, strlen(word)) : NULL;
}

// Takes `mark` and all after it off the label, and gives what followed the mark.
static struct text take_field(struct text *label, const char *mark) {
    const char *found = find(*label, mark), *end = label->data + label->size;
    if (!found)
        return (struct text){0};
    label->size = (uint32_t)(found - label->data);
    found += strlen(mark);
    return (struct text){found, (uint32_t)(end - found)};
}

// Labels such as "FSDP::pre_forward (layer)" have a namespace too, but not in lower case.
static enum range_scope scope_of(struct text name, bool has_sequence) {
    if (has_sequence && find(name, "Backward") && !find(name, "aten::"))
        return SCOPE_AUTOGRAD;
    bool is_operator = find(name, "::") && !find(name, " ") && !isupper((unsigned char)*name.data);
    return is_operator ? SCOPE_OPERATOR : SCOPE_LABEL;
}

void nvtx_labels_add(struct sink *sink, struct record_range range, struct text label) {
    struct text name = label;
    take_field(&name, ", input_op_ids = ");
    struct text sizes = take_field(&name, ", sizes = [");
    struct maybe id = text_number(take_field(&name, ", op_id = "));
    struct maybe sequence = text_number(take_field(&name, ", seq = "));
    if (range.shape != RANGE_PUSHED || !(id.known || sequence.known)) {
        name = label;
    } else if (find(name, node_prefix) == name.data) {
        name = (struct text){name.data + strlen(node_prefix), name.size - strlen(node_prefix)};
        range.scope = SCOPE_AUTOGRAD;
    } else {
        range.scope = (uint8_t)scope_of(name, sequence.known);
    }
    if (range.scope == SCOPE_OPERATOR && sizes.size)
        range.detail = sink_name(sink, (struct text){sizes.data, sizes.size - 1});
    range.sequence = range.scope != SCOPE_NVTX && sequence.known ? sequence.value + 1 : 0;
    range.name = sink_name(sink, name);
    sink_add(sink, RECORD_RANGE, &range);
}
