#!/bin/sh
# usage: run.sh BUILD
# Profiles the demo job and prints its report: on the GPU if there is one, else on the simulated
# CUDA stack.
set -eu

build=$1
traces=$build/demo/traces
simulated=
if ! "$build/demo/job" --probe 2>/dev/null; then
    simulated=$(cd "$build/sim" && pwd)
    echo "No usable NVIDIA GPU was found: the demo runs on a simulated one."
fi

rm -rf "$traces"
echo "\$ $build/gpushim run --dir $traces -- $build/demo/job"
env ${simulated:+-u CUDA_VISIBLE_DEVICES "LD_LIBRARY_PATH=$simulated"} \
    "$build/gpushim" run --dir "$traces" -- "$build/demo/job"
printf '\n$ %s\n' "$build/gpushim report $traces"
"$build/gpushim" report "$traces"
[ -z "$simulated" ] || printf '\nThese numbers are simulated: no GPU ran this job.\n'
