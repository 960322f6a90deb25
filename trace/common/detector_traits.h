// What a kernel's name or a range's label can tell the detector. Any thread.
#ifndef GPUSHIM_COMMON_DETECTOR_TRAITS_H
#define GPUSHIM_COMMON_DETECTOR_TRAITS_H

enum {
    TRAIT_PREFILL_RULE = 1 << 0, // it matches that stage's rule in GPUSHIM_STAGE_ON
    TRAIT_DECODE_RULE = 1 << 1,
    TRAIT_UPDATE = 1 << 2, // an optimizer's kernel, or a program that is named as a step
    TRAIT_SETUP = 1 << 3,  // seen only while autotuning, compiling or capturing

    // Kernels.
    TRAIT_BACKWARD = 1 << 4,
    TRAIT_MODEL = 1 << 5, // a matrix product, a convolution or attention; also any graph
    TRAIT_ATTENTION = 1 << 6,
    TRAIT_SAMPLING = 1 << 7,
    TRAIT_LIGHT = 1 << 8,   // a framework's small change: elementwise work, reductions, collectives
    TRAIT_FILLING = 1 << 9, // it only fills, casts or draws random numbers

    // Ranges.
    TRAIT_STEP = 1 << 10,
    TRAIT_PREFILL = 1 << 11,
    TRAIT_DECODE = 1 << 12,
    TRAIT_PROGRAM = 1 << 13, // one run of a compiled XLA program

    // Given by the history, not by names.
    TRAIT_REPLAY = 1 << 14, // a graph launch
    TRAIT_WAIT = 1 << 15,   // the host reads a result or waits for one
};

#endif
