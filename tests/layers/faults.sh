#!/usr/bin/env bash
# Shows that check.sh can fail: adds one forbidden dependency at a time to a copy of the source.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$root"/{os,wal,index,db,recovery,ecs,include,examples,bench,cli,net} "$work"
cd "$work"

# expect MESSAGE [OBJECTS]
expect() {
    if bash "$root/tests/layers/check.sh" "${@:2}" 2>said || ! grep -qF "$1" said; then
        printf 'layers: expected "%s", and got: %s\n' "$1" "$(cat said)" >&2
        exit 1
    fi
}

# add_include FILE HEADER MESSAGE
add_include() {
    cp "$1" kept
    printf '#include "%s"\n' "$2" >>"$1"
    expect "$3"
    mv kept "$1"
}

bash "$root/tests/layers/check.sh"
add_include db/storage/table.c db/txn/txn.h "db/storage/table.c uses db/txn/txn.h, which is above it"
add_include wal/wal.c net/bytes.h "wal/wal.c uses net/bytes.h"
add_include ecs/run/execute.c db/txn/txn.h "only through db/api/runtime.h"
add_include db/api/runtime.h db/txn/txn.h "shows the inside of pawl_txn"
add_include net/server.c os/thread.h "may use only the public headers"
add_include cli/main.c os/base/hash_map.h "may use only the public headers"

# Only two files are left, of which the lower calls the higher without an include.
find . -name '*.c' -delete
echo 'void high(void); void low(void) { high(); }' >db/schema/low.c
echo 'void high(void) {}' >ecs/run/high.c
for source in db/schema/low.c ecs/run/high.c; do
    "${CC:-cc}" -c "$source" -o "$source.o"
done
expect "db/schema/low.c uses ecs/run/high.c for high" .
