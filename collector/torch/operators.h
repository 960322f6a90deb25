// PyTorch's RecordFunction callbacks: ranges for operators, autograd nodes and labels.
#ifndef GPUSHIM_COLLECTOR_TORCH_OPERATORS_H
#define GPUSHIM_COLLECTOR_TORCH_OPERATORS_H

// Each includes those before it. Nodes and labels come with the modules.
enum detail { DETAIL_NONE, DETAIL_MODULES, DETAIL_OPERATORS, DETAIL_SHAPES };

// With the GIL held. What has started under the callbacks before ends under them too.
void operators_follow(enum detail detail);

#endif
