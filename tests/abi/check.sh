#!/usr/bin/env bash
# Compares the public headers' ABI with the record in this folder. With `record`, rewrites that.
#
# The record is taken from a probe with a variable for each function, type and constant, so that it
# holds nothing private. `./dev lint exports` shows that the libraries have those same functions.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# names PATTERN: the name that ends each match in the headers' text.
names() {
    grep -oP "$1" "$work/text" | grep -oP '\w+$' | sort -u
}

# describe INCLUDE_FOLDER OUTPUT
describe() {
    (cd "$1" && find pawl -name '*.h' | sort) | sed 's/.*/#include <&>/' >"$work/probe.c"
    gcc -I"$1" -E -P "$work/probe.c" | tr '\n' ' ' >"$work/text"
    {
        names 'visibility\("default"\)\)\) [^;{]*?\bpawl_\w+(?=\()' | sed 's/.*/__typeof__(&) *abi_&;/'
        names '\} pawl_\w+(?=;)' | sed 's/.*/& *abi_&;/'
        # A limit may rise.
        names '\bPAWL_(?!MAX_)\w+(?= =[^=])' | sed 's/.*/char (*abi_&)[1ULL + &];/'
    } >>"$work/probe.c"
    (cd "$work" && gcc -I"$1" -g -shared -fPIC probe.c -o probe.so &&
        abidw --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed \
            --no-architecture --type-id-style hash probe.so) >"$2"
}

# Takes from each struct the members that lie past its recorded size, and gives it that size again.
# That is how a struct may grow; abidiff's own rule for it would hide other changes beside it.
forget_growth() {
    awk -F "'" '
        NR == FNR { if ($1 ~ /<class-decl/) size[$2] = $4; next }
        $1 ~ /<class-decl/ {
            limit = $3 ~ /size-in-bits/ && ($2 in size) && $2 !~ fixed ? size[$2] + 0 : 0
            if (limit > 0 && $4 + 0 > limit) sub("size-in-bits=." $4, "size-in-bits=\047" limit)
        }
        $1 ~ /<data-member/ { is_new = limit > 0 && $4 + 0 >= limit }
        !is_new { print }
        /<\/data-member/ { is_new = 0 }
        /<\/class-decl/ { limit = 0 }
    ' fixed="^($(grep -v '^#' "$here/fixed.txt" | paste -sd '|'))\$" "$1" "$2"
}

# compare RECORD INCLUDE_FOLDER
compare() {
    describe "$2" "$work/now.abi"
    forget_growth "$1" "$work/now.abi" >"$work/trimmed.abi"
    abidiff --no-added-syms "$1" "$work/trimmed.abi"
}

# expect pass|fail SED_SCRIPT: what the comparison says of headers that were edited so.
expect() {
    rm -rf "$work/edited" && cp -r "$here/../../include" "$work/edited"
    sed -i -E "$2" "$work"/edited/pawl/*.h
    local outcome=pass
    compare "$work/current.abi" "$work/edited" >/dev/null || outcome=fail
    if [[ $outcome != "$1" ]] || cmp -s "$work/now.abi" "$work/current.abi"; then
        echo "The ABI check should $1 after: $2" >&2
        return 1
    fi
}

describe "$here/../../include" "$work/current.abi"
if [[ ${1:-} == record ]]; then
    cp "$work/current.abi" "$here/pawl.abi"
    exit
fi
if ! compare "$here/pawl.abi" "$here/../../include"; then
    echo "These changes would break programs that were built against a release." >&2
    exit 1
fi
if ! abidiff --harmless "$here/pawl.abi" "$work/current.abi" >/dev/null; then
    echo "The ABI has grown compatibly; record that with: bash tests/abi/check.sh record" >&2
    exit 1
fi
expect pass 's/^\} pawl_options;/uint64_t added; &/'
expect fail 's/^\} pawl_options;/uint64_t added; &/; s/uint32_t schema_version;/float schema_version;/'
expect fail 's/^\} pawl_txn_options;/bool in_the_padding; &/'
expect fail 's/^\} pawl_ticket;/uint64_t added; &/'
expect fail 's/PAWL_UNIQUE = 2/PAWL_UNIQUE = 8/'
expect fail '/^PAWL_API .* pawl_db_flush\(/d'
expect fail 's/(pawl_db_fence\(pawl_db \*db, )int64_t/\1double/'
