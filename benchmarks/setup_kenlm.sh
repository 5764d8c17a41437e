#!/usr/bin/env bash
# Build KenLM's lmplz, build_binary and query into the given folder. Debian or Ubuntu; needs root for missing libraries.
set -euo pipefail
mkdir -p "$1"
target=$(cd "$1" && pwd)
[ -x "$target/query" ] && exit 0

packages=(time cmake g++ libboost-{program-options,system,thread,test}-dev zlib1g-dev libbz2-dev liblzma-dev)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -q
    $as_root apt-get install -qy "${packages[@]}"
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
python3 -m pip download -q --no-deps --no-binary kenlm -d "$work" kenlm==0.3.0
tar -xzf "$work"/kenlm-*.tar.gz -C "$work" --strip-components 1
cmake -S "$work" -B "$work/build" -DCMAKE_BUILD_TYPE=Release >/dev/null
cmake --build "$work/build" -j 2 --target lmplz build_binary query >/dev/null
cp "$work"/build/bin/{lmplz,build_binary,query} "$target"
