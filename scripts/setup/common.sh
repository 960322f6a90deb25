# What setup.sh and fetch.sh share. The Makefile sets the variables.
: "${BUILD:=build}" "${VENV:=$BUILD/venv}" "${CC:=cc}" "${CUDA_INCLUDE:=}"
: "${CPPFLAGS:=}" "${LDFLAGS:=}" "${SIM_TORCH:=}" "${PYTHONS:=}" "${GLIBC_ROOT:=}"

fail() {
    printf 'setup: %s\n' "$@" >&2
    exit 1
}

has_program() {
    command -v "$1" >/dev/null
}

apt_get() {
    if [ "$(id -u)" = 0 ]; then
        DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"
    else
        sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"
    fi
}

pins_in() {
    grep -v '^#' "$1" | paste -sd ' ' -
}

pip_install() {
    python=$1/bin/python
    shift
    "$python" -m pip install --quiet --disable-pip-version-check "$@"
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
