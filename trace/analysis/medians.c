#include "trace/analysis/medians.h"

#include <stdlib.h>

static int rising(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

void median_sort(double *values, size_t count) {
    qsort(values, count, sizeof *values, rising);
}

double median_of(double *values, size_t count) {
    median_sort(values, count);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

double median_of_others(const double *sorted, size_t count, double own) {
    size_t middle = (count - 1) / 2;
    return sorted[own <= sorted[middle] ? middle + 1 : middle];
}
