// What a kernel's name or a range's label can tell the detector. Any thread.
#ifndef GPUSHIM_COMMON_DETECTOR_TRAITS_H
#define GPUSHIM_COMMON_DETECTOR_TRAITS_H

enum {
    TRAIT_PREFILL_RULE = 1, // it matches that stage's rule in GPUSHIM_STAGE_ON
    TRAIT_DECODE_RULE = 2,
};

#endif
