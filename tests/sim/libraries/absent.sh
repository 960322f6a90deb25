#!/bin/sh
# usage: absent.sh FOLDER LIBRARY...
# Prints C for each function of NVIDIA's that the libraries in FOLDER import and no LIBRARY defines.
# With these the libraries load; calling one ends the process, and says which it was.
set -eu

folder=$1
shift
cat <<'END'
#include <stdio.h>
#include <stdlib.h>
#define ABSENT(name)                                                   \
    __attribute__((visibility("default"))) void name(void) {           \
        fputs("simulated CUDA: " #name " is not simulated\n", stderr); \
        abort();                                                       \
    }
END
{
    nm -D --defined-only "$@"
    nm -D --undefined-only "$folder"/*.so
} | awk '
    { name = $NF; sub(/@.*/, "", name) }
    $1 == "U" && name ~ /^(__cuda|cu|nccl|nvrtc|nvshmem)/ && !known[name] { print "ABSENT(" name ")" }
    { known[name] = 1 }'
