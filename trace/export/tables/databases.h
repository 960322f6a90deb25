// A run as an SQLite file. Main thread.
#ifndef GPUSHIM_EXPORT_TABLES_DATABASES_H
#define GPUSHIM_EXPORT_TABLES_DATABASES_H

#include "trace/export/request.h"

// The tables of tables.h.
void database_write_tables(FILE *out, const struct export_request *request);

// Those of rocmProfileData, in its schema 3.
void database_write_rpd(FILE *out, const struct export_request *request);

#endif
