#!/usr/bin/env bash
# usage: unpack.sh FOLDER PACKAGE...
# Unpacks Debian packages into FOLDER without installing them. It is for servers that only tests
# start: installed, they would get a user and a service that listens on every address.
set -euo pipefail

folder=$(realpath -m "$1")
shift
[[ $(cat "$folder/unpacked" 2>/dev/null) != "$*" ]] || exit 0

echo "Unpacking $* into $folder"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
apt=(apt-get -qq -o "APT::Sandbox::User=$(id -un)")
if ! "${apt[@]}" download "$@" 2>/dev/null; then
    # The machine's lists are missing or old, and only root may renew them.
    mkdir -p lists/partial cache
    apt+=(-o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch/cache")
    "${apt[@]}" update
    "${apt[@]}" download "$@"
fi
mkdir -p "$folder"
for package in ./*.deb; do
    dpkg-deb --extract "$package" "$folder"
done
echo "$*" >"$folder/unpacked"
