// The numeric fields of a struct record_*, reached through the schema. Any thread.
#ifndef GPUSHIM_MODEL_FIELDS_H
#define GPUSHIM_MODEL_FIELDS_H

#include "trace/format/schema.h"

static inline uint64_t field_number(const struct schema_field *field, const void *record) {
    const void *at = (const char *)record + field->offset;
    return field->type == FIELD_U8    ? *(const uint8_t *)at
           : field->type == FIELD_U16 ? *(const uint16_t *)at
           : field->type == FIELD_U64 ? *(const uint64_t *)at
                                      : *(const uint32_t *)at;
}

static inline void field_set(const struct schema_field *field, void *record, uint64_t value) {
    void *at = (char *)record + field->offset;
    if (field->type == FIELD_U8)
        *(uint8_t *)at = (uint8_t)value;
    else if (field->type == FIELD_U16)
        *(uint16_t *)at = (uint16_t)value;
    else if (field->type == FIELD_U64)
        *(uint64_t *)at = value;
    else
        *(uint32_t *)at = (uint32_t)value;
}

#endif
