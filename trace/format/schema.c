#include "trace/format/schema.h"

#include "trace/format/layout.h"

#define FIELD_ROW(kind, type, field, role) \
    {#field, FIELD_##type, ROLE_##role, offsetof(struct record_##kind, field)},
#define FIELD_TABLE(number, CONSTANT, kind, class)                                           \
    static const struct schema_field fields_##kind[] = {CONSTANT##_FIELDS(FIELD_ROW, kind)}; \
    _Static_assert((int)COLUMNS_##kind <= (int)FIELDS_LIMIT, "too many fields");
RECORD_KINDS(FIELD_TABLE)

#define KIND_ROW(number, CONSTANT, kind, class) \
    [number] = {#kind, class, sizeof(struct record_##kind), COLUMNS_##kind, fields_##kind},
static const struct schema_kind kinds[RECORD_KIND_LIMIT] = {RECORD_KINDS(KIND_ROW)};

const struct schema_kind *schema_kind(unsigned kind) {
    return kind < RECORD_KIND_LIMIT && kinds[kind].name ? &kinds[kind] : NULL;
}
