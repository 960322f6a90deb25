// What kind of work a kernel does, judged by its name alone. Any thread.
#ifndef GPUSHIM_ANALYSIS_KERNEL_CLASSES_H
#define GPUSHIM_ANALYSIS_KERNEL_CLASSES_H

#include "trace/model/text.h"

// Matrix work is products and convolutions.
enum kernel_class {
    CLASS_OTHER,
    CLASS_COMMUNICATION,
    CLASS_MATRIX_TENSOR, // on the tensor cores
    CLASS_MATRIX_PLAIN,  // off them
    CLASS_MATRIX,        // the name does not say which, or it only prepares or finishes such work
    CLASS_ATTENTION,
    CLASS_NORMALIZATION,
    CLASS_SOFTMAX,
    CLASS_REDUCTION,
    CLASS_ELEMENTWISE,
    CLASS_INDEXING,
    CLASS_COPY,
    CLASS_OPTIMIZER,
    CLASS_RANDOM,
    CLASS_SORT,
    CLASS_FFT,
    CLASS_LIMIT
};

// The name may be mangled or not.
enum kernel_class kernel_class_of(struct text name);

// Whether that is CLASS_COMMUNICATION, in less time.
bool kernel_communicates(struct text name);
const char *kernel_class_word(enum kernel_class class);

// Whether the start of a name, in lower case, holds one of `words`, which have spaces between them.
bool name_has_one_of(struct text name, const char *words);

#endif
