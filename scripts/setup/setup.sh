#!/bin/sh
# usage: setup.sh check|install build|test, or setup.sh install hta
# Finds what building, or testing too, lacks on this machine. `check` only names it; `install` says
# what it will install, and does. The Makefile runs it, and sets BUILD, VENV, CC and CUDA_INCLUDE.
# It is in sh because a fresh machine may have no Python.
set -eu

action=$1 purpose=$2
here=$(dirname "$0")
: "${BUILD:=build}" "${VENV:=$BUILD/venv}" "${CC:=cc}" "${CUDA_INCLUDE:=}"
: "${CPPFLAGS:=}" "${LDFLAGS:=}" "${SIM_TORCH:=}" "${PYTHONS:=}"

fail() {
    printf 'setup: %s\n' "$@" >&2
    exit 1
}

has_program() {
    command -v "$1" >/dev/null
}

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
        has_program sqlite3 || echo sqlite3
        has_program chromium-headless-shell || if_offered chromium-headless-shell
        java_package
        llvm_package clang-format
        llvm_package clang-tidy
    fi
}

missing_list() {
    missing_packages | paste -sd ' ' -
}

apt_get() {
    if [ "$(id -u)" = 0 ]; then
        DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"
    else
        sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"
    fi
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

pins_in() {
    grep -v '^#' "$1" | paste -sd ' ' -
}

pip_install() {
    python=$1/bin/python
    shift
    "$python" -m pip install --quiet --disable-pip-version-check "$@"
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

# The tests skip themselves where there is no such wheel. Its CUDA libraries are simulated instead.
install_pytorch() {
    pins=$here/pytorch.txt
    interpreter=$("$VENV/bin/python" -c 'import sys; print(sys.implementation.cache_tag)')
    wanted=$(cat "$pins" && echo "$interpreter")
    [ "$wanted" != "$(cat "$SIM_TORCH/installed.txt" 2>/dev/null)" ] || return 0
    case $interpreter/$(uname -m) in
    cpython-31[1-4]/x86_64) ;;
    *)
        echo "setup: the PyTorch tests need CPython 3.11 to 3.14 on x86_64, and will be skipped"
        return
        ;;
    esac
    echo "setup: installing from PyPI into $SIM_TORCH (1.2 GB): $(pins_in "$pins")"
    pip_install "$VENV" --no-deps --no-compile --only-binary :all: --upgrade \
        --target "$SIM_TORCH" -r "$pins" ||
        fail "could not fetch PyTorch; 'make test SIM_TORCH=' goes without its tests"
    echo "$wanted" >"$SIM_TORCH/installed.txt"
}

# Its declared dependencies include JupyterLab, which loading a trace does not use.
install_hta() {
    pins=$here/hta.txt
    if cmp -s "$pins" "$BUILD/hta/installed.txt" && [ -x "$BUILD/hta/bin/python" ]; then
        return
    fi
    echo "setup: installing from PyPI into $BUILD/hta: $(pins_in "$pins")"
    { python3 -m venv "$BUILD/hta" &&
        pip_install "$BUILD/hta" --no-deps --no-compile --only-binary :all: -r "$pins"; } ||
        fail "could not install HolisticTraceAnalysis; it needs Python 3.11 or later with venv, and PyPI"
    cp "$pins" "$BUILD/hta/installed.txt"
}

# Each version that stacks are read from, and two that they are not. A test skips one that is absent.
install_pythons() {
    for version in 3.9 3.10 3.11 3.12 3.13 3.14 3.13t; do
        [ ! -x "$PYTHONS/$version/bin/python" ] || continue
        if ! has_program micromamba; then
            echo "setup: there is no micromamba, so stacks are tested only on the system's Python"
            return
        fi
        case $version in
        *t) package=python-freethreading=${version%t} ;;
        *) package=python=$version ;;
        esac
        echo "setup: installing from conda-forge into $PYTHONS/$version: $package"
        mkdir -p "$PYTHONS"
        folder=$(cd "$PYTHONS" && pwd)
        micromamba create --quiet --yes --no-pyc --root-prefix "$folder/cache" \
            --prefix "$folder/$version" --override-channels --channel conda-forge "$package" ||
            fail "could not fetch $package; 'make test PYTHONS=' goes without those tests"
    done
}

# Spark comes only as a source archive. Unpacking that is much faster than making a wheel of it.
install_engines() {
    pins=$here/engines.txt engines=$BUILD/engines
    wanted=$(cat "$pins" && "$VENV/bin/python" -c 'import sys; print(sys.implementation.cache_tag)')
    [ "$wanted" != "$(cat "$engines/installed.txt" 2>/dev/null)" ] || return 0
    if ! "$VENV/bin/python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        echo "setup: the tests of Parquet tables need Python 3.11 or later, and will be skipped"
        return
    fi
    echo "setup: installing from PyPI into $engines (0.7 GB): $(pins_in "$pins")"
    rm -rf "$engines"
    mkdir -p "$engines/spark"
    { pip_install "$VENV" --no-deps --no-compile --only-binary :all: --target "$engines/site" \
        $(grep -v -e '^#' -e '^pyspark' "$pins") &&
        "$VENV/bin/python" -m pip download --quiet --disable-pip-version-check --no-deps \
            --dest "$scratch/spark" "$(grep '^pyspark' "$pins")" &&
        tar -xzf "$scratch"/spark/pyspark-*.tar.gz -C "$engines/spark" --strip-components 1; } ||
        fail "could not fetch pyarrow, DuckDB and Spark"
    echo "$wanted" >"$engines/installed.txt"
}

# usage: unpack_tool PACKAGE PATTERN
# Takes one program out of a Debian package, which is not installed.
unpack_tool() {
    package=$1
    echo "setup: unpacking ${2##*/} from the Debian package $package into $BUILD/tools"
    mkdir -p "$BUILD/tools"
    download() { (cd "$scratch" && apt-get -qq download "$package" 2>apt.log); }
    download || { apt_get update && download; } || fail "could not fetch $package: $(cat "$scratch/apt.log")"
    dpkg-deb --fsys-tarfile "$scratch/$package"_*.deb | tar -x -C "$BUILD/tools" --wildcards "$2"
}

# Installing the package would start a Prometheus server.
install_promtool() {
    ! has_program promtool && [ ! -x "$BUILD/tools/usr/bin/promtool" ] || return 0
    if ! has_program apt-get; then
        echo "setup: there is no promtool and no apt-get, so the test that uses it will be skipped"
        return
    fi
    apt-cache show prometheus >/dev/null 2>&1 || apt_get update || true
    package=$(apt-cache pkgnames promtool | grep -x promtool || echo prometheus)
    unpack_tool "$package" ./usr/bin/promtool || fail "could not unpack promtool from $package"
}

# pprof comes built with Go's compiler up to 1.24, and flamegraph.pl with Perl's profiler.
install_profile_readers() {
    [ ! -e "$BUILD/tools/profile-readers" ] || return 0
    if ! has_program apt-get; then
        echo "setup: there is no apt-get, so the tests with pprof and flamegraph.pl will be skipped"
        return
    fi
    apt-cache show libdevel-nytprof-perl >/dev/null 2>&1 || apt_get update || true
    unpack_tool libdevel-nytprof-perl '*/flamegraph.pl' || fail "could not unpack flamegraph.pl"
    go=$(apt-cache pkgnames golang-1. | grep -Ex 'golang-1\.(1[0-9]|2[0-4])-go' | sort | head -n 1)
    if [ -n "$go" ]; then
        unpack_tool "$go" '*/tool/*/pprof' || fail "could not unpack pprof from $go"
    else
        echo "setup: no package holds pprof, so its tests will be skipped unless it is on the PATH"
    fi
    touch "$BUILD/tools/profile-readers"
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
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
if [ "$action" = check ]; then
    check
elif [ "$purpose" = hta ]; then
    install_hta
else
    install_packages
    [ -n "$CUDA_INCLUDE" ] || install_cuda_headers
    [ "$purpose" != test ] || install_python_tools
    [ "$purpose" != test ] || install_promtool
    [ "$purpose" != test ] || install_profile_readers
    [ "$purpose" != test ] || install_engines
    [ "$purpose" != test ] || python3 -c 'import sys; sys.exit(sys.version_info >= (3, 11))' ||
        install_hta
    [ "$purpose" != test ] || [ -z "$SIM_TORCH" ] || install_pytorch
    [ "$purpose" != test ] || [ -z "$PYTHONS" ] || install_pythons
fi
