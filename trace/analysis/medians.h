// Medians of real numbers. Any thread.
#ifndef GPUSHIM_ANALYSIS_MEDIANS_H
#define GPUSHIM_ANALYSIS_MEDIANS_H

#include <stddef.h>

void median_sort(double *values, size_t count);

// It sorts the values, of which there must be some.
double median_of(double *values, size_t count);

// Of at least two sorted values, without `own`, which is one of them. Where two stand in the middle
// it is the higher.
double median_of_others(const double *sorted, size_t count, double own);

#endif
