#include "trace/export/timeline/chrome_inputs.h"

#include "trace/model/tensor_types.h"

#include <string.h>

// Takes the text up to the next comma outside brackets off the front of `rest`.
static bool next_item(struct text *rest, struct text *item) {
    while (rest->size && *rest->data == ' ')
        *rest = (struct text){rest->data + 1, rest->size - 1};
    uint32_t size = 0;
    for (size_t depth = 0; size < rest->size && (depth || rest->data[size] != ','); size++) {
        char byte = rest->data[size];
        depth += byte == '(' || byte == '[';
        depth -= depth && (byte == ')' || byte == ']');
    }
    *item = (struct text){rest->data, size};
    uint32_t taken = size + (size < rest->size);
    *rest = (struct text){rest->data + taken, rest->size - taken};
    return taken > 0;
}

// What stands between an opening bracket and the item's last byte.
static struct text inside(struct text item, char bracket) {
    const char *start = memchr(item.data, bracket, item.size), *end = item.data + item.size;
    return start && end - start >= 2 ? (struct text){start + 1, (uint32_t)(end - start - 2)}
                                     : (struct text){item.data, 0};
}

static bool is_list(struct text item) {
    return item.size && *item.data == '(';
}

// A shape that is not known has no sizes, as in torch.profiler.
static void write_sizes(struct json *json, struct text tensor) {
    json_list(json, NULL);
    for (struct text rest = inside(tensor, '['), size; next_item(&rest, &size);)
        if (text_number(size).known)
            json_number(json, NULL, text_number(size).value);
    json_end_list(json);
}

static void write_dimensions(struct json *json, struct text item) {
    if (!is_list(item)) {
        write_sizes(json, item);
        return;
    }
    json_list(json, NULL);
    for (struct text rest = inside(item, '('), tensor; next_item(&rest, &tensor);)
        if (!text_is(tensor, "..."))
            write_sizes(json, tensor);
    json_end_list(json);
}

static struct text type_of(struct text item) {
    const char *bracket = memchr(item.data, '[', item.size);
    struct text type = {item.data, bracket ? (uint32_t)(bracket - item.data) : item.size};
    const char *theirs = text_is(type, "-") ? "" : tensor_type_for_torch(type);
    if (theirs)
        return text_of(theirs);
    return is_list(item) ? text_of("TensorList") : type;
}

static void write_inputs(struct json *json, struct text detail) {
    json_list(json, "Input Dims");
    for (struct text rest = detail, item; next_item(&rest, &item);)
        write_dimensions(json, item);
    json_end_list(json);
    json_list(json, "Input type");
    for (struct text rest = detail, item; next_item(&rest, &item);)
        json_text(json, NULL, type_of(item));
    json_end_list(json);
}

char *chrome_inputs(struct text detail) {
    char *members = NULL;
    size_t size_bytes;
    struct json json = {.out = open_memstream(&members, &size_bytes), .depth = 1};
    if (json.out)
        write_inputs(&json, detail);
    if (!json.out || fclose(json.out) != 0)
        fail_without_memory();
    return members;
}
