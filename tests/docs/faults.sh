#!/usr/bin/env bash
# Shows that check.sh passes a sound page, and fails it for each kind of fault.
set -euo pipefail

check=$(dirname "${BASH_SOURCE[0]}")/check.sh
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
mkdir -p "$root/tests/docs"
printf 'int one(void) {\n    return 1;\n}\n' >"$root/example.c"

# try MESSAGE PAGE [CONTEXT]: check.sh fails with the message, or passes if that is empty.
try() {
    local output status=0
    printf '# Sums\n%b' "${2//\'/\`}" >"$root/README.md"
    rm -f "$root/tests/docs/README.c.in"
    [[ -z ${3:-} ]] || printf '%b' "$3" >"$root/tests/docs/README.c.in"
    output=$(bash "$check" "$root" "$root/example.c" 2>&1) || status=$?
    if [[ -z $1 && $status != 0 ]] || [[ -n $1 && ($status == 0 || $output != *"$1"*) ]]; then
        echo "FAILED: expected \"${1:-a pass}\" for $2, and got status $status: $output" >&2
        exit 1
    fi
}

context='int main(void) {\nint sum = 0;\n#include "sums-1"\nreturn sum != 2;\n}\n'
program="'''c >a.c\n#include <stdio.h>\nint main(void) { puts(\"sum 2\"); }\n'''\n"
session="'''console\n\$ cc a.c && ./a.out\n"

try "" "'''c\nsum = 1 + 1;\n'''\n'''c\nreturn 1;\n'''\n$program${session}sum ...\n'''\n" "$context"
try "README.md:2: this block is never run" "'''c\nreturn 2;\n'''\n"
try "never run" "- a list\n  '''C\n  turn 1;\n  '''\n"
try 'include "sums-2"' "'''c\nsum = 2;\n\nsum = 3;\n'''\n" "$context"
try "never run" "'''c\nsum = 2;\n'''\n" '#if 0\n#include "sums-1"\n#endif\nint main(void) {}\n'
try "does not compile" "'''c\ntotal = 2;\n'''\n" "$context"
try "does not compile" "'''c\nstatic void uncalled(void) {}\n'''\n" '#include "sums-1"\nint main(void) {}\n'
try "fails when run" "'''c\nsum = 3;\n'''\n" "$context"
try "printed instead" "$program${session}sum 3\n'''\n"
try "no ./program is run" "$program"
try "not closed" "'''c\nreturn 1;\n"
try "no block of C" ""

# Links, from the README to a page in a sub-folder and back.
mkdir -p "$root/docs/guides"
printf '# The `sum`, at last\n[home](../../README.md#sums)\n```\n# Code\n```\n' >"$root/docs/guides/sum.md"
sound="'''c\nreturn 1;\n'''\n"
try "" "${sound}[a](docs/guides/sum.md#the-sum-at-last) [b](#sums) [c](https://example.org/) '[d](e)'\n"
try "README.md:5: the link to docs/sum.md names no file" "${sound}[a](docs) and [b](docs/sum.md)\n"
try "names no heading" "${sound}[a](docs/guides/sum.md#sums)\n"
try "names no heading" "${sound}[a](docs/guides/sum.md#code)\n"
try "names no heading" "${sound}[a](#products)\n"
echo '![a picture](sum.svg)' >>"$root/docs/guides/sum.md"
try "docs/guides/sum.md:6: the link to sum.svg names no file" "$sound"

# One page's context includes another page's code. That runs no other block of the same name.
printf '# Sums\n```c\nsum = 2;\n```\n' >"$root/docs/guides/sum.md"
borrowing=${context/sums-1/docs/guides/sum.md/sums-1}
try "" "" "$borrowing"
try "README.md:2: this block is never run" "'''c\nsum = 2;\n'''\n" "$borrowing"
try "docs/guides/sum.md:2: this block is never run" "'''c\nsum = 2;\n'''\n" "$context"
