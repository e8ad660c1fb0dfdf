#!/usr/bin/env bash
# Sums up gcov's counts. Usage: coverage.sh BUILD_FOLDER FOLDER...
# Prints the share of lines that ran by folder, and lists the others in BUILD_FOLDER/uncovered.txt.
set -euo pipefail
export LC_ALL=C
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$1
shift

# One row for each line of code: its file, its number, whether it ran, and its text. A line that is
# compiled several times, as a header's is, has run if any copy did.
lines() {
    find "$build" -name '*.gcno' -print0 | xargs -0 gcov --stdout 2>/dev/null |
        awk -F: -v root="$root/" '
            $2 == 0 && $3 == "Source" {
                file = index($4, root) == 1 ? substr($4, length(root) + 1) : ""
            }
            file != "" && $1 ~ /^ *([0-9]+\*?|#####)$/ {
                place = file "\t" ($2 + 0)
                ran[place] += $1 !~ /#/
                sub(/^[^:]*:[^:]*: */, "")
                text[place] = $0
            }
            END { for (place in ran) print place "\t" (ran[place] > 0) "\t" text[place] }' |
        sort -k1,1 -k2,2n
}

lines | awk -F'\t' -v folders="$*" -v uncovered="$build/uncovered.txt" '
    function row(name, all, run) {
        printf "%-10s %7d %7d %6.1f%%\n", name, all, all - run, 100 * run / all
    }
    BEGIN {
        count = split(folders, order, " ")
        for (i = 1; i <= count; i++) total[order[i]] = 0
        printf "" >uncovered
    }
    { folder = substr($1, 1, index($1, "/") - 1) }
    folder in total {
        total[folder]++
        covered[folder] += $3
        all++
        run += $3
        if (!$3) print $1 ":" $2 ": " $4 >uncovered
    }
    END {
        if (run == 0) {
            print "gcov found no counts; is it of the same version as gcc?" >"/dev/stderr"
            exit 1
        }
        printf "%-10s %7s %7s %7s\n", "folder", "lines", "missed", "run"
        for (i = 1; i <= count; i++) {
            if (total[order[i]] > 0) row(order[i], total[order[i]], covered[order[i]])
        }
        row("all", all, run)
        print "The missed lines are in " uncovered
    }'
