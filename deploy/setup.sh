#!/usr/bin/env bash
# Installs the missing system packages for the named purposes: build, test, lint, bench and so on.
# With --list it only prints their names.
set -euo pipefail

declare -A DEBIAN=(
    [build]="build-essential bazel-bootstrap libgrpc-dev libprotobuf-c-dev protobuf-c-compiler
        librocksdb-dev libyajl-dev libzstd-dev zlib1g-dev libxxhash-dev libmicrohttpd-dev
        libsqlite3-dev libcsv-dev libisal-dev libcmocka-dev libgnutls28-dev
        openmpi-bin libopenmpi-dev mpich libmpich-dev"
    [test]="python3 python3-pytest python3-pytest-xdist python3-grpcio python3-grpc-tools
        python3-protobuf python3-pyte python3-venv python3-cryptography lammps
        e2fsprogs iproute2 libeatmydata1 util-linux"
    [node]="nodejs npm"
    [browser]="chromium-headless-shell fonts-dejavu-core python3-venv"
    [lint]="git clang-format clang-tidy shellcheck python3-venv"
    [sanitize]="clang libclang-rt-dev llvm python3"
    [bench]="python3-venv linux-perf"
    [package]="debhelper python3-setuptools python3-wheel"
    [package-test]="git iproute2 lintian man-db pkgconf python3-yaml"
    [image]="busybox"
    [kubernetes]="openssl python3-yaml"
    [kubelet]="buildah containerd containernetworking-plugins iproute2 iptables mmdebstrap runc"
)

other_systems() {
    cat <<'END'
Automatic set-up needs apt. Elsewhere install Bazel 4 to 7 and the packages below, put both MPIs'
compiler wrappers on PATH as mpicc.openmpi and mpicc.mpich, and set COMMWATCH_SKIP_SETUP=1.

  Fedora, RHEL with EPEL:
    gcc gcc-c++ grpc-devel protobuf-c-devel protobuf-c-compiler rocksdb-devel yajl-devel
    libzstd-devel zlib-devel xxhash-devel libmicrohttpd-devel libcmocka-devel openmpi-devel
    mpich-devel sqlite-devel libcsv-devel isa-l-devel gnutls-devel nodejs npm
    for tests: python3-pytest python3-pytest-xdist python3-grpcio python3-grpcio-tools python3-pyte
               python3-cryptography lammps-openmpi chromium
    for sanitizers and fuzzing: clang compiler-rt llvm libtsan
    for lint:  git clang-tools-extra ShellCheck
  Arch:
    base-devel grpc protobuf-c rocksdb yajl zstd zlib xxhash libmicrohttpd cmocka openmpi
    sqlite isa-l gnutls nodejs npm, and mpich and libcsv from the AUR
END
}

list=false
wanted=()
for argument in "$@"; do
    if [[ $argument == --list ]]; then
        list=true
    else
        read -rd '' -a packages <<<"${DEBIAN[$argument]}" || true
        wanted+=("${packages[@]}")
    fi
done

if $list; then
    echo "Debian 12: ${wanted[*]}" | fold -sw 100
    echo
    other_systems
    exit 0
fi
[[ ${COMMWATCH_SKIP_SETUP:-0} == 0 ]] || exit 0
if ! command -v apt-get >/dev/null; then
    other_systems >&2
    exit 1
fi

missing=()
for package in "${wanted[@]}"; do
    # Any Bazel on PATH will do.
    [[ $package == bazel-bootstrap ]] && command -v bazel >/dev/null && continue
    # And any Node.js that has npm.
    [[ $package == nodejs || $package == npm ]] && command -v npm >/dev/null && continue
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
        missing+=("$package")
done
((${#missing[@]})) || exit 0

echo "Installing with apt-get: ${missing[*]}" | fold -sw 100
as_root=()
if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
        echo "That needs root, and there is no sudo. As root, run:" >&2
        echo "  apt-get install --no-install-recommends ${missing[*]}" >&2
        exit 1
    fi
    as_root=(sudo)
fi
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
