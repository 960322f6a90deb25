"""The CUDA build of PyTorch under the shim: on the simulated stack, or with REAL_GPU=1 on a GPU."""
