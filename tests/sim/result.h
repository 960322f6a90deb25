// Passing the driver's results on. Any thread.
#ifndef GPUSHIM_SIM_RESULT_H
#define GPUSHIM_SIM_RESULT_H

#define TRY(expression)                     \
    do {                                    \
        CUresult try_result = (expression); \
        if (try_result != CUDA_SUCCESS)     \
            return try_result;              \
    } while (0)

#define STORE(pointer, value) \
    ((pointer) ? (*(pointer) = (value), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE)

#endif
