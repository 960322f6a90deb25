#!/bin/sh
# usage: find-cuda.sh BUILD
# Prints the first folder with CUDA 13's headers, CUPTI's and NVTX's included, or nothing. If
# CUDA_HOME is set, no other toolkit is tried. The headers that set-up fetched into BUILD come last.
set -eu

has_headers() {
    for header in cuda.h cudaProfiler.h cuda_runtime_api.h cuda_profiler_api.h \
        crt/host_defines.h nvtx3/nvToolsExt.h; do
        [ -f "$1/include/$header" ] || return 1
    done
    [ -f "$1/include/cupti.h" ] || [ -f "$1/include/../extras/CUPTI/include/cupti.h" ] || return 1
    grep -Eq '^#define CUDA_VERSION 13[0-9]{3}' "$1/include/cuda.h"
}

fetched=$1/cuda
if [ -n "${CUDA_HOME:-}" ]; then
    set -- "$CUDA_HOME"
else
    set -- /usr/local/cuda /usr/local/cuda-13* /opt/cuda
    if nvcc=$(command -v nvcc); then
        set -- "$(dirname "$(dirname "$nvcc")")" "$@"
    fi
fi
for root in "$@" "$fetched"; do
    if has_headers "$root"; then
        echo "$root/include"
        break
    fi
done
