#!/usr/bin/env bash
# Checks that dependencies point down. Run it from the root of a source tree.
#
#   check.sh [OBJECTS]
#
# It reads the includes. Given OBJECTS, the folder of a build without link-time optimisation that
# mirrors the source, it also reads the calls: a declaration can hide one from the includes.
set -euo pipefail

# Lowest first. A folder may use itself and those before it.
layers=(os/base os wal index
    db/heap db/schema db/storage db/mvcc db/access db/space db/txn db/query db/commit db/tick db/api
    recovery/store recovery/load recovery/checkpoint recovery/migrate recovery/open recovery/admin
    ecs/schedule ecs/space ecs/run ecs/profile ecs/clients ecs/tick)
core=(os wal index db recovery ecs)
# These see the library as an application does. Only net/ may borrow two general headers.
users=(include examples bench cli net)
borrowed='^os/base/(hash_map|spawn)[.]h$'
# The one header of db/ that ecs/ may include, and the structures that it must leave opaque.
narrow=db/api/runtime.h
opaque=(pawl_db pawl_txn pawl_cursor db_world db_storage db_table db_block db_page access_queue)

# Prints "FILE HEADER" for each include of a file of the project.
includes() {
    grep -rE --include='*.[ch]' '^\s*#\s*include' "$@" |
        sed -nE "s@^([^:]+):[^<\"]*[<\"](\.\./)*(($(IFS='|' && echo "${core[*]}|${users[*]}|tests"))/[^>\"]+).*@\1 \3@p"
}

# Prints "FILE OTHER_FILE NAME" for each name that one file of the core takes from another.
calls() {
    find "${core[@]}" -name '*.c' -printf '%p.o\n' | (cd "$1" && xargs nm -A --extern-only) | awk '
        { file = $1; sub(/\.o:.*/, "", file) }
        $(NF - 1) == "U" { used[file " " $NF] = 1; next }
        { defined[$NF] = file }
        END {
            for (use in used) {
                split(use, part, " ")
                if (part[2] in defined) print part[1], defined[part[2]], part[2]
            }
        }'
}

# Reads such lines, and prints those that point up.
find_upward() {
    awk -v order="${layers[*]}" -v narrow="$narrow" '
        function folder(path) { sub(/\/[^\/]*$/, "", path); return path }
        BEGIN { for (i = split(order, names, " "); i > 0; i--) rank[names[i]] = i }
        !(folder($1) in rank) { print $1 " is in no layer"; next }
        !(folder($2) in rank) || rank[folder($2)] > rank[folder($1)] {
            print $1 " uses " $2 ($3 != "" ? " for " $3 : "") ", which is above it"
        }
        $1 ~ /^ecs\// && $2 ~ /^(wal|db|recovery)\/.*\.h$/ && $2 != narrow {
            print $1 " includes " $2 "; ecs/ may reach a database only through " narrow
        }'
}

find_faults() {
    includes "${core[@]}" | find_upward
    [[ -z ${1:-} ]] || calls "$1" | find_upward
    includes "${users[@]}" | awk -v borrowed="$borrowed" -v core="^($(IFS='|' && echo "${core[*]}|tests"))/" '
        $2 ~ core && ($2 !~ borrowed || $1 !~ /^net\//) {
            print $1 " includes " $2 ", and may use only the public headers"
        }'
    "${CC:-cc}" -E -P -D_GNU_SOURCE -I. -Iinclude "$narrow" |
        sed -nE "s@.*struct ($(IFS='|' && echo "${opaque[*]}")) \{.*@$narrow shows the inside of \1@p"
}

faults=$(find_faults "$@")
[[ -z $faults ]] || {
    sort -u <<<"$faults" >&2
    exit 1
}
