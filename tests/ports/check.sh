#!/usr/bin/env bash
# Builds Pawl for another processor, C library or compiler, compares the arena's hash with that of
# the native build, and runs the core tests. Run it with ./dev port.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
native=$(realpath "${1:?usage: check.sh BUILD_DIR TARGET [CTEST OPTIONS]}")
target=${2:?name arm64, musl or a compiler}
folder=$native/port-${target##*/}
sysroot=$folder/sysroot
jobs=${PAWL_JOBS:-$(nproc)}
emulator=()
options=()

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# shellcheck source=tests/ports/sysroots.sh
source "$root/tests/ports/sysroots.sh"

choose_toolchain() {
    case $target in
    arm64)
        make_sysroot unpack_arm64_libraries
        emulator=(qemu-aarch64 -L /usr/aarch64-linux-gnu
            -E "LD_LIBRARY_PATH=/usr/aarch64-linux-gnu/lib:$sysroot/usr/lib/aarch64-linux-gnu")
        options=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64
            -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc
            -DCMAKE_CROSSCOMPILING_EMULATOR="$(IFS=';' && echo "${emulator[*]}")")
        ;;
    musl)
        make_sysroot build_musl_libraries
        options=(-DCMAKE_C_COMPILER=musl-gcc)
        ;;
    *)
        command -v "$target" >/dev/null || fail "\"$target\" is not arm64, musl or a compiler"
        options=(-DCMAKE_C_COMPILER="$target")
        return
        ;;
    esac
    options+=(-DCMAKE_FIND_ROOT_PATH="$sysroot"
        -DCMAKE_FIND_ROOT_PATH_MODE_{LIBRARY,INCLUDE}=ONLY)
}

# arena_hash COMMAND...: prints the state hash of a new arena after ten seconds of play.
arena_hash() {
    rm -rf "$folder/world"
    "$@" "$folder/world" --ticks 600 --hz 0 --workers 2 --json |
        sed -n '$s/.*"hash": *"\([0-9a-f]*\)".*/\1/p'
}

compare_hashes() {
    local ours theirs
    ours=$(arena_hash "$native/bin/pawl-arena")
    theirs=$(arena_hash "${emulator[@]}" "$folder/bin/pawl-arena")
    [[ -n $ours && $ours == "$theirs" ]] ||
        fail "the arena's hash is \"$ours\" natively, and \"$theirs\" with $target"
    echo "port: the arena's hash is $ours natively and with $target"
}

# The arena links the whole library, so this also covers the code that a run of it does not reach.
refuse_fused_instructions() {
    aarch64-linux-gnu-objdump -d "$folder/bin/pawl-arena" >"$folder/arena.s"
    ! grep -Ew 'fn?m(add|sub)|fml[as]' "$folder/arena.s" || fail "the arena has fused multiply-adds"
}

mkdir -p "$folder"
choose_toolchain
# Strict, since the warnings show code that depends on the sign of char, which differs on arm64.
cmake -S "$root" -B "$folder" -G Ninja "${options[@]}" -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_C_FLAGS="${CFLAGS:--O2}" -DPAWL_STRICT=ON -DPAWL_ASSERTIONS=ON \
    -DPAWL_BUILD_CLI=OFF -DPAWL_BUILD_BENCH=OFF -DPAWL_TEST_TIMEOUT_S=1800 >/dev/null
cmake --build "$folder" --parallel "$jobs" --target pawl-arena
compare_hashes
[[ $target != arm64 ]] || refuse_fused_instructions

# The core tests that the options select. Each is named after its program.
mapfile -t tests < <(ctest --test-dir "$folder" -N -L core "${@:3}" 2>/dev/null |
    sed -n 's/^ *Test *#[0-9]*: //p')
((${#tests[@]} > 0)) || fail "no test is selected"
cmake --build "$folder" --parallel "$jobs" --target "${tests[@]}"
ctest --test-dir "$folder" --parallel "$jobs" --output-on-failure -L core "${@:3}"
