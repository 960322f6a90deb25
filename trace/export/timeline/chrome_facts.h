// What Chrome's format has no place for, so that an export can be imported again. It stands in
// members named "gpushim", with the field names of schema.h; zeros are left out. One thread a
// writer.
#ifndef GPUSHIM_EXPORT_TIMELINE_CHROME_FACTS_H
#define GPUSHIM_EXPORT_TIMELINE_CHROME_FACTS_H

#include "trace/export/json.h"
#include "trace/model/trace.h"

// The members of a process's object, but for its number. Totals of the whole job are left out of a
// filtered export.
void chrome_write_facts(struct json *json, const struct trace *trace, uint64_t base_wall_ns,
                        bool filtered);

#endif
