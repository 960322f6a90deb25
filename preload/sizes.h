// The sizes of things that CUDA's calls describe without saying. Pure functions; any thread.
#ifndef GPUSHIM_PRELOAD_SIZES_H
#define GPUSHIM_PRELOAD_SIZES_H

#include <cuda.h>
#include <stdint.h>

uint64_t sizes_sum(const size_t *sizes, size_t count);

// The bytes of an array's elements. The driver pads them by an amount that it does not tell. An
// array that has no memory of its own, or is of a format that we do not know, gives 0.
uint64_t sizes_of_array(const CUDA_ARRAY3D_DESCRIPTOR *array, unsigned levels);
uint64_t sizes_of_flat_array(const CUDA_ARRAY_DESCRIPTOR *array);

#endif
