#include "trace/common/sticky.h"

#include <stddef.h>

static const struct {
    unsigned status;
    const char *meaning;
} errors[] = {
    {214, "uncorrectable ECC error"}, {220, "uncorrectable NVLink error"},
    {226, "contained GPU error"},     {700, "illegal address"},
    {702, "kernel timed out"},        {710, "device-side assert"},
    {714, "hardware stack error"},    {715, "illegal instruction"},
    {716, "misaligned address"},      {717, "invalid address space"},
    {718, "invalid program counter"}, {719, "launch failure"},
    {721, "tensor memory leak"},      {810, "terminated by MPS"},
    {911, "external device error"},
};

const char *sticky_meaning(unsigned status) {
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (errors[i].status == status)
            return errors[i].meaning;
    return NULL;
}
