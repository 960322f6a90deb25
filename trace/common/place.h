// A process's place in each kind of parallelism: tensor, data, pipeline and expert. No I/O or
// allocation; any thread.
#ifndef GPUSHIM_COMMON_PLACE_H
#define GPUSHIM_COMMON_PLACE_H

#include <stdbool.h>
#include <stdint.h>

// In the order of a file's name.
enum axis { AXIS_TP, AXIS_DP, AXIS_PP, AXIS_EP, AXES };

struct grid_place {
    bool known[AXES];
    uint32_t ranks[AXES]; // 0 where unknown
};

// "tp" and so on, as in GPUSHIM_PARALLEL and a trace's meta keys; and "TP", as in names.
extern const char *const place_keys[AXES], *const place_marks[AXES];

// From "tp=1,pp=2". NULL on success, else what is wrong, and then `place` is as it was.
const char *place_parse(const char *text, struct grid_place *place);

enum server { SERVER_NONE, SERVER_SGLANG, SERVER_VLLM };

// From a worker's title, such as "sglang::scheduler_DP0_TP1" or "VLLM::Worker_PP0_TP1".
// SERVER_NONE if the title is of neither, or holds no rank.
enum server place_read_title(const char *title, struct grid_place *place);

#endif
