#!/usr/bin/env bash
# Compiles and runs the C code of README.md and the pages under docs/, and follows their links.
# docs/internals/testing.md has the rules.
# Usage: check.sh ROOT [EXAMPLE_SOURCE...], with these set as CMakeLists.txt sets them:
# PAWL_CC, PAWL_CFLAGS, PAWL_LIBS and PAWL_BIN_DIR.
set -euo pipefail
shopt -s nullglob globstar

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=$1
examples=("${@:2}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
PATH=$PAWL_BIN_DIR:$PATH
failures=0
checked=0

complain() {
    echo "$*" >&2
    failures=$((failures + 1))
}

# A page's commands find the build where a reader's find the installed library.
# shellcheck disable=SC2086 # lists of options
cc() {
    "$PAWL_CC" $PAWL_CFLAGS -Wall -Wextra -Wno-missing-field-initializers -Werror "$@"
}
pkg-config() {
    echo "$PAWL_LIBS"
}
export -f cc pkg-config

# Whole lines, without their indentation.
flatten() {
    echo
    sed 's/^[[:space:]]*//' "$@"
    echo .
}

is_excerpt() {
    local block
    block=$(flatten "$1")
    [[ $example_text == *"${block%.}"* ]]
}

# Where a page's contexts are, less the ending: docs/guides/x.md gives tests/docs/guides/x.
context_stem() {
    local name=${1#docs/}
    echo "tests/docs/${name%.md}"
}

# Adds to $work/included the files that the compiler really read.
run_contexts() {
    local page=$1 context
    for context in "$root/$(context_stem "$page")"{.c.in,-*.c.in}; do
        [[ -e $context ]] || continue
        rm -rf context.d program scratch
        mkdir scratch
        # shellcheck disable=SC2086 # a list of options
        if ! cc -iquote "$work/$page" -iquote "$work" -iquote "$here" -MMD -MF context.d \
            -xc "$context" -o program $PAWL_LIBS; then
            complain "$page: does not compile in ${context#"$root/"}"
        elif ! (cd scratch && timeout 60 ../program); then
            complain "$page: fails when run in ${context#"$root/"}"
        fi
        [[ ! -e context.d ]] || tr -s ' \\' '\n' <context.d >>"$work/included"
    done
}

check_blocks() {
    local page=$1 line block paragraphs paragraph missing
    while read -r line block paragraphs; do
        checked=$((checked + 1))
        missing=
        for paragraph in $paragraphs; do
            grep -qxF "$work/$page/$paragraph" "$work/included" || missing+=" \"$paragraph\""
        done
        if [[ -n $missing ]] && ! is_excerpt "$block"; then
            complain "$page:$line: this block is never run. Copy it from an example," \
                "or have $(context_stem "$page").c.in include$missing"
        fi
    done <blocks
}

# Does what the page tells its reader to, in an empty folder.
follow_steps() {
    local page=$1 action line block rest output pattern unused=
    mkdir reader
    while read -r action line block rest; do
        if [[ $action != run ]]; then
            checked=$((checked + 1))
            [[ $action == append ]] || : >"reader/$rest"
            { echo "#line $((line + 1)) \"$page\"" && cat "$block"; } >>"reader/$rest"
            unused+=" $line"
            continue
        fi
        # The output shows whether a command worked, since some are meant to fail.
        output=$(cd reader && timeout 60 bash -c "$rest" 2>&1 </dev/null) || true
        pattern=$(sed 's/[][\\*?()]/\\&/g; s/\.\.\./*/g' "$block")
        # shellcheck disable=SC2053 # a pattern
        if [[ $output != $pattern ]]; then
            complain "$page:$line: \`$rest\` printed instead:"$'\n'"$output"
            return
        fi
        [[ $rest != *./* ]] || unused=
    done <steps
    [[ -z $unused ]] || complain "$page: no ./program is run after the blocks at line$unused"
}

# A relative link must name a file or folder, and its anchor a heading of that page.
check_links() {
    local page=$1 line link target
    while read -r line link; do
        target=$root/$(dirname "$page")/${link%%#*}
        [[ $link != '#'* ]] || target=$root/$page
        if [[ ! -e $target ]]; then
            complain "$page:$line: the link to $link names no file"
        elif [[ $link == *'#'* ]] &&
            ! grep -qxF -- "${link#*#}" <(awk -v list=anchors -f "$here/links.awk" "$target"); then
            complain "$page:$line: the link to $link names no heading"
        fi
    done < <(awk -v list=links -f "$here/links.awk" "$root/$page")
}

example_text=$(flatten /dev/null "${examples[@]}")
cd "$root"
pages=(README.md docs/**/*.md)
: >"$work/included"
# In three passes, because one page's context may include another page's code.
for page in "${pages[@]}"; do
    mkdir -p "$work/$page"
    cd "$work/$page"
    awk -v page="$page" -f "$here/extract.awk" "$root/$page"
done
for page in "${pages[@]}"; do
    cd "$work/$page"
    run_contexts "$page"
done
for page in "${pages[@]}"; do
    cd "$work/$page"
    check_blocks "$page"
    follow_steps "$page"
    check_links "$page"
done

((checked > 0)) || complain "no block of C was found"
echo "$checked blocks of C, $failures failures"
((failures == 0))
