#!/bin/sh
# usage: setup.sh check|install build|test|fuzz|instructions
# Finds what building, or testing or fuzzing too, lacks here. `check` only names it; `install` says
# what it will install, and does. The Makefile runs it, and sets BUILD, VENV, CC and CUDA_INCLUDE.
# `instructions` is that part of the benchmark.
# It is in sh because a fresh machine may have no Python.
set -eu

action=$1 purpose=$2
here=$(dirname "$0")
. "$here/common.sh"

# usage: has_library HEADER [LINKER FLAGS]
has_library() {
    header=$1
    shift
    printf '#include <stdio.h>\n#include <%s>\nint main(void) { return 0; }\n' "$header" |
        $CC $CPPFLAGS $LDFLAGS -x c - "$@" -o "$scratch/probe" 2>/dev/null
}

# Versions of clang-format disagree, so the one that the code was formatted with comes first.
llvm_package() {
    if has_program "$1-14"; then
        return
    elif apt-cache show "$1-14" >/dev/null 2>&1; then
        echo "$1-14"
    elif ! has_program "$1"; then
        echo "$1"
    fi
}

has_fuzzer() {
    echo 'int LLVMFuzzerTestOneInput(void) { return 0; }' |
        $FUZZ_CC -fsanitize=fuzzer,address,undefined -x c - -o "$scratch/probe" 2>/dev/null
}

# Spark needs version 17 or later.
java_package() {
    if java -version 2>&1 | grep -Eq 'version "(1[7-9]|[2-9][0-9])'; then
        return
    elif apt-cache show openjdk-17-jre-headless >/dev/null 2>&1; then
        echo openjdk-17-jre-headless
    else
        echo default-jre-headless
    fi
}

# For what only some systems have. With no package lists yet, that is not known.
if_offered() {
    has_program apt-get || return 0
    set -- "$1" /var/lib/apt/lists/*_Packages*
    if [ ! -e "$2" ] || apt-cache show "$1" 2>/dev/null | grep -q '^Filename:'; then
        echo "$1"
    fi
}

needs_python() {
    [ "$purpose" = test ] || { [ "$action" = install ] && [ -z "$CUDA_INCLUDE" ]; }
}

missing_packages() {
    if [ "$purpose" = instructions ]; then
        has_program valgrind || echo valgrind
        return
    fi
    has_library stdlib.h || echo build-essential
    has_library zstd.h -l:libzstd.a || echo libzstd-dev
    has_library zlib.h -l:libz.a || echo zlib1g-dev
    has_library sqlite3.h -l:libsqlite3.a || echo libsqlite3-dev
    has_library xxhash.h || echo libxxhash-dev
    has_library libiberty/demangle.h -liberty || echo libiberty-dev
    has_library libunwind-x86_64.h || echo libunwind-dev
    has_library elfutils/libdwelf.h || echo libdw-dev
    if [ "$action" = install ] && [ ! -d /usr/share/javascript/dygraphs ]; then
        if_offered libjs-dygraphs
    fi
    if needs_python; then
        python3 -c 'import ensurepip, venv' 2>/dev/null || echo python3-venv
    fi
    if [ "$purpose" = test ]; then
        has_program g++ || echo g++
        has_library setjmp.h -lcmocka || echo libcmocka-dev
        has_program git || echo git
        has_program pkg-config || echo pkg-config
        has_program groff || echo groff-base
        has_program sqlite3 || echo sqlite3
        has_program chromium-headless-shell || if_offered chromium-headless-shell
        $CC -print-file-name=libjemalloc.so.2 | grep -q / || echo libjemalloc2
        java_package
        llvm_package clang-format
        llvm_package clang-tidy
    fi
    if [ "$purpose" = fuzz ] && ! has_fuzzer; then
        echo clang
        if_offered libclang-rt-dev
        if_offered llvm # its symbolizer names the frames of a finding
    fi
}

missing_list() {
    missing_packages | paste -sd ' ' -
}

install_packages() {
    packages=$(missing_list)
    [ -n "$packages" ] || return 0
    has_program apt-get || fail "install your system's equivalents of these Debian packages: $packages"
    [ "$(id -u)" = 0 ] || has_program sudo || fail "there is no sudo; as root, run: apt-get install $packages"
    echo "setup: installing with apt-get, as root: $packages"
    apt_get update || echo "setup: apt-get update failed; trying with the old package lists" >&2
    packages=$(missing_list) # fresh lists may offer the right version of the linters
    apt_get install -y --no-install-recommends $packages || fail "could not install: $packages"
    packages=$(missing_list)
    [ -z "$packages" ] || fail "installed, but still not usable with CC=$CC: $packages"
}

install_python_tools() {
    pins=$here/python-tools.txt
    if cmp -s "$pins" "$VENV/installed.txt" && [ -x "$VENV/bin/python" ]; then
        return
    fi
    echo "setup: installing from PyPI into $VENV: $(pins_in "$pins")"
    { python3 -m venv "$VENV" && pip_install "$VENV" -r "$pins"; } ||
        fail "could not install the Python tools; they need Python 3.10 or later, and PyPI"
    cp "$pins" "$VENV/installed.txt"
}

install_cuda_headers() {
    pins=$here/cuda-headers.txt
    echo "setup: no CUDA 13 toolkit with CUPTI and NVTX was found"
    echo "setup: fetching NVIDIA's headers from PyPI into $BUILD/cuda: $(pins_in "$pins")"
    { python3 -m venv "$scratch/venv" &&
        pip_install "$scratch/venv" --no-deps --only-binary :all: --target "$scratch/wheels" -r "$pins"; } ||
        fail "could not fetch the CUDA headers; to use a toolkit's, set CUDA_HOME"
    rm -rf "$BUILD/cuda"
    mkdir -p "$BUILD/cuda"
    mv "$scratch/wheels/nvidia/cu13/include" "$BUILD/cuda/"
    [ -n "$("$here/find-cuda.sh" "$BUILD")" ] || fail "NVIDIA's packages lack some of the headers"
}

check() {
    packages=$(missing_list)
    [ -n "$packages" ] || [ -z "$CUDA_INCLUDE" ] || return 0
    [ -z "$packages" ] || echo "setup: these Debian packages are missing: $packages" >&2
    [ -n "$CUDA_INCLUDE" ] ||
        echo "setup: no CUDA 13 headers, with CUPTI and NVTX, were found; CUDA_HOME names a toolkit" >&2
    fail "'make setup-build' installs what is missing, as 'make demo' and 'make test' do"
}

if [ -n "$CUDA_INCLUDE" ] && [ ! -f "$CUDA_INCLUDE/cuda.h" ]; then
    fail "CUDA_INCLUDE=$CUDA_INCLUDE holds no cuda.h"
fi
if [ "$action" = check ]; then
    check
elif [ "$purpose" = instructions ]; then
    install_packages
else
    install_packages
    [ -n "$CUDA_INCLUDE" ] || install_cuda_headers
    [ "$purpose" != test ] || install_python_tools
fi
