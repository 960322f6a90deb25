// Prints the settings table and the schema as tab-separated lines, for test_docs.py.
#include "trace/common/settings.h"
#include "trace/format/schema.h"

#include <stdio.h>

static void print_kind(unsigned kind, const struct schema_kind *schema) {
    static const char *const types[] = {"u8", "u16", "u32", "u64", "name", "text", "stack"};
    printf("kind\t%u\t%s\t%d\n", kind, schema->name, schema->chunk_class);
    for (size_t i = 0; i < schema->field_count; i++)
        printf("field\t%s\t%zu\t%s\t%s\n", schema->name, i, schema->fields[i].name,
               types[schema->fields[i].type]);
}

int main(void) {
    size_t count;
    const struct setting *table = settings_table(&count);
    for (size_t i = 0; i < count; i++)
        printf("setting\t%s\t%s\t%s\t%s\t%s\n", table[i].variable, table[i].flag, table[i].fallback,
               table[i].help, table[i].form);
    for (unsigned kind = 0; kind < RECORD_KIND_LIMIT; kind++)
        if (schema_kind(kind))
            print_kind(kind, schema_kind(kind));
    return 0;
}
