// Where CUPTI may be, best first, for the shim and for `gpushim doctor`. A copy that the process
// has already loaded comes before all of these. Pure functions; any thread.
#ifndef GPUSHIM_COMMON_CUPTI_PLACES_H
#define GPUSHIM_COMMON_CUPTI_PLACES_H

#include <stdbool.h>

// The oldest CUPTI whose records we read. Those of CUDA 12.0 and 12.1 give 11.8's version, though
// later headers list 19 for them.
enum { CUPTI_OLDEST_VERSION = 18, CUDA_OLDEST_MAJOR = 12 };

struct cupti_search {
    int driver_version; // as cuDriverGetVersion gives it: no newer CUPTI is offered
    // Gets each path to try with dlopen, and ends the search by returning true.
    bool (*visit)(const char *path, void *context);
    void *context;
};

// Each returns whether the visitor ended the search.

// The copy that came with a CUDA library at this path.
bool cupti_places_beside(const struct cupti_search *search, const char *library_path);

// The copy from NVIDIA's wheels, if the path lies in a Python environment. PyTorch will want that
// one, even if it has not been imported yet.
bool cupti_places_in_python(const struct cupti_search *search, const char *library_path);

// The loader's own search, then the toolkit. `cuda_home` may be NULL.
bool cupti_places_on_system(const struct cupti_search *search, const char *cuda_home);

#endif
