// Our names for the types of tensors, and the C++ names that torch.profiler gives them. Any thread.
#ifndef GPUSHIM_MODEL_TENSOR_TYPES_H
#define GPUSHIM_MODEL_TENSOR_TYPES_H

#include "trace/model/text.h"

// NULL for one that is not known.
const char *tensor_type_from_torch(struct text theirs);
const char *tensor_type_for_torch(struct text ours);

// A collective's elements have other names there. All zero for one that is not known.
struct element_type {
    const char *theirs, *ours;
    unsigned size_bytes;
};

struct element_type element_type_of_theirs(struct text name);
struct element_type element_type_of_ours(struct text name);

#endif
