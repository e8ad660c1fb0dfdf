#!/usr/bin/env bash
# Configures Pawl against headers of other versions of LMDB and xxHash, and checks CMake's verdict.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d "${TMPDIR:-/tmp}/pawl-versions.XXXXXX")
trap 'rm -rf "$work"' EXIT

# configure LMDB XXHASH: prints CMake's output on one line. The options of this script go to CMake.
options=("$@" -DPAWL_{LMDB,XXHASH}_INCLUDE_DIR="$work" -DPAWL_BUILD_{CLI,NET,EXAMPLES,BENCH,TESTS}=OFF)
configure() {
    # shellcheck disable=SC2086 # a version is split into its parts
    {
        printf '#define MDB_VERSION_%s\t%s\n' $(paste <(printf '%s\n' MAJOR MINOR PATCH) \
            <(printf '%s\n' ${1//./ })) >"$work/lmdb.h"
        printf '#define XXH_VERSION_%s  %s\n' $(paste <(printf '%s\n' MAJOR MINOR RELEASE) \
            <(printf '%s\n' ${2//./ })) >"$work/xxhash.h"
    }
    cmake -S "$root" -B "$work/build" "${options[@]}" 2>&1 | tr -s '\n ' ' '
}

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

accepted() {
    local output
    output=$(configure "$1" "$2") || fail "LMDB $1 with xxHash $2 is refused: $output"
}

# refused LMDB XXHASH PATTERN
refused() {
    local output
    ! output=$(configure "$1" "$2") || fail "LMDB $1 with xxHash $2 is accepted"
    grep -qE -- "$3" <<<"$output" || fail "CMake said nothing like \"$3\", but: $output"
}

accepted 0.9.24 0.8.0
refused 1.0.0 0.8.0 'needs LMDB 0\.9 .*another file format.*lmdb\.h is of version 1\.0\.0'
refused 0.9.90 0.8.0 'needs LMDB 0\.9 .*is of version 0\.9\.90'
refused 0.9.24 0.7.3 'needs xxHash 0\.8\.0 or later.*xxhash\.h is of version 0\.7\.3'
refused '' 0.8.0 'lmdb\.h states no version'
accepted 0.9.33 0.10.0
