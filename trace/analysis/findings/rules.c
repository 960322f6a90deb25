// The table of rules. Scripts rely on the ids.
#include "trace/analysis/findings/rules.h"

const struct rule finding_rules[RULES] = {
    {"launch-bound", "The GPU waits for the host to launch its work",
     "Try CUDA graphs, torch.compile or a larger batch.",
     "Each launch costs the host about the same, however little its kernel does. A graph replays "
     "them all with one call, and compiling or a fused optimizer makes fewer of them.",
     "+ops,+stacks", NEEDS_CALLS, false, rule_launch_bound},
    {"host-work", "The GPU waits while the host does something else",
     "Move that work out of the loop, or to another thread.",
     "The line is that of the first CUDA call after the pause, so look just before it: for "
     "logging, metrics, files, or arithmetic on the CPU. An NVTX range around it confirms it.",
     "+ops,+stacks", NEEDS_PACED_CALLS, false, rule_host_work},
    {"data-wait", "The GPU waits for data", "Load batches ahead, in more worker processes.",
     "With a DataLoader, raise num_workers and set pin_memory=True. If the workers cannot keep "
     "up, decode or tokenise beforehand, or move the data to a faster disk.",
     "+ops,+stacks", NEEDS_PACED_CALLS, false, rule_data_wait},
    {"sync", "The host waits for the GPU, which then runs dry",
     "Remove the wait, or read the value only every so many steps.",
     "Besides synchronize(), waits hide in .item(), .tolist(), printing a tensor, `if tensor`, "
     "nonzero() and indexing by a mask. Keep running sums on the GPU.",
     "+stacks", NEEDS_CALLS, false, rule_sync},
    {"blocking-copies", "Copies to or from the GPU hold up the host",
     "Use pinned memory, and non_blocking=True or cudaMemcpyAsync.",
     "A copy with pageable memory is slower, and blocks even if it is asked not to. One with "
     "pinned memory can overlap kernels if it has a stream of its own. Keep what does not change "
     "on the GPU.",
     "+stacks", NEEDS_CALLS, false, rule_blocking_copies},
    {"allocation", "Steps keep asking CUDA for memory",
     "Keep the buffers from step to step, and drop empty_cache().",
     "cudaMalloc is slow, and cudaFree waits for the GPU. If sizes vary, try "
     "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or cudaMallocAsync.",
     "+stacks", NEEDS_STEPS, false, rule_allocation},
    {"exposed-communication", "Communication runs while nothing computes",
     "Overlap it with compute, send less, or find the rank that is late.",
     "A collective's time includes waiting for the last rank, which is the one that has least of "
     "this. Start collectives asynchronously, tune the bucket size, accumulate gradients under "
     "no_sync(), or send 16-bit values.",
     "+ops,+stacks", NEEDS_KERNELS, true, rule_exposed_communication},
    {"exposed-copies", "Copies to or from the GPU run while nothing computes",
     "Start them earlier on a stream of their own, or copy less.",
     "A copy in the kernels' stream holds them up, even if the host goes on. Keep on the GPU what "
     "fits, send a narrower type, and fetch the next batch or layer during this one.",
     "+ops,+stacks", NEEDS_KERNELS, true, rule_exposed_copies},
    {"tiny-kernels", "Many kernels are too short to use the GPU well",
     "Fuse them, as torch.compile does, or use a larger batch.",
     "Such a kernel spends much of its time starting and ending, in a graph too. Look for a loop "
     "over small tensors that one batched or foreach call could replace.",
     "+ops,+stacks", NEEDS_KERNELS, false, rule_tiny_kernels},
    {"no-tensor-cores", "Matrix work runs off the tensor cores",
     "Use 16 bits under autocast, or on an A100 or later allow TF32.",
     "For TF32 in PyTorch, call torch.set_float32_matmul_precision(\"high\"). Both cost precision, "
     "so check "
     "the results. Sizes that are multiples of 8 suit tensor cores best. `gpushim kernels --by "
     "class,name` lists the kernels.",
     "+ops,+stacks", NEEDS_KERNELS, false, rule_no_tensor_cores},
    {"small-grids", "Long kernels have too few blocks to fill the GPU",
     "Give each launch more blocks, or run several at once.",
     "Batch small problems together, split a long reduction, or put independent ones in streams of "
     "their own. `gpushim kernels --match NAME` shows a kernel's grid.",
     "+ops,+stacks", NEEDS_KERNELS, true, rule_small_grids},
    {"slow-steps", "Some steps take far longer than the others",
     "Trace one with GPUSHIM_SLOW_STEP=2x; `gpushim steps` lists them.",
     "On the host, suspect a loader that runs out of batches, garbage collection, or other "
     "processes. While waiting for the GPU, suspect longer inputs or a late rank.",
     NULL, NEEDS_STEPS, true, rule_slow_steps},
    {"drift", "Steps get slower as the run goes on",
     "Compare early steps with late ones; `gpushim steps` shows the course.",
     "Look for something that grows with each step, such as a list, a cache or an autograd graph "
     "that is kept; and for a GPU that lowers its clock as it heats up.",
     NULL, NEEDS_STEPS, false, rule_drift},
    {"recompilation", "The job compiles again after warm-up",
     "Pad inputs to a few shapes, or mark their sizes as dynamic.",
     "TORCH_LOGS=recompiles and JAX_LOG_COMPILES=1 say what changed. cudnn.benchmark tunes anew "
     "for each shape, and a CUDA graph is captured for each.",
     NULL, NEEDS_TRACED_STEPS, true, rule_recompilation},
    {"leak", "Memory grows with every step", "Free or detach what each step keeps.",
     "A loss or an output that is stored without detach() keeps its whole graph. `gpushim memory` "
     "lists every site.",
     "+stacks", NEEDS_MEMORY, false, rule_leak},
};
