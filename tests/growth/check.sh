#!/usr/bin/env bash
# check.sh PROGRAM: compares the instructions of pawl-growth's calls at one size and ten times that.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for scale in 1 10; do
    valgrind --quiet --tool=callgrind --toggle-collect=make_counted_calls \
        --dump-after=make_counted_calls \
        --callgrind-out-file="$work/counts-$scale" "$1" "$work/world-$scale" "$scale" >"$work/names"
done

instructions() {
    awk '$1 == "totals:" { print $2 }' "$work/counts-$1.$2"
}

status=0
number=0
while read -r name; do
    number=$((number + 1))
    small=$(instructions 1 "$number")
    large=$(instructions 10 "$number")
    verdict=
    if ((small == 0 || 2 * large > 3 * small)); then
        verdict=GROWS
        status=1
    fi
    printf '%-42s %10d %10d %s\n' "$name" "$small" "$large" "$verdict"
done <"$work/names"
((number > 0)) && exit "$status"
