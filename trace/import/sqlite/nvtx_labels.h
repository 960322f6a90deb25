// The labels of NVTX and ROCTX ranges, among which PyTorch's emit_nvtx() puts its operators, as in
// "aten::mm, seq = 7, op_id = 90, sizes = [[4, 8], [8, 2]]". Main thread.
#ifndef GPUSHIM_IMPORT_SQLITE_NVTX_LABELS_H
#define GPUSHIM_IMPORT_SQLITE_NVTX_LABELS_H

#include "trace/import/sink/sink.h"

// Adds the range, with the name, scope, inputs and sequence number that its label gives.
void nvtx_labels_add(struct sink *sink, struct record_range range, struct text label);

#endif
