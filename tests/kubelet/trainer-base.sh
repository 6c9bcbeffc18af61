#!/usr/bin/env bash
# Makes FILE, a Debian with MPI, sshd and Python that stands for a user's training image.
# usage: trainer-base.sh FILE
set -euo pipefail

[[ ! -f $1 ]] || exit 0
echo "Making $1"
mkdir -p "$(dirname "$1")"
mmdebstrap --quiet --variant=apt --format=tar \
    --include=openmpi-bin,openssh-client,openssh-server,python3 bookworm "$1.new"
mv "$1.new" "$1"
