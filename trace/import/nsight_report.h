// Nsight Systems' own files, .nsys-rep and .qdrep, which are refused with the way to convert them.
// Main thread.
#ifndef GPUSHIM_IMPORT_NSIGHT_REPORT_H
#define GPUSHIM_IMPORT_NSIGHT_REPORT_H

#include "trace/import/import.h"

extern const struct import_format nsight_report_format;

#endif
