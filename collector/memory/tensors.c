#include "collector/memory/tensors.h"

struct tensor_totals tensors_totals(uint16_t device) {
    (void)device;
    return (struct tensor_totals){0};
}
