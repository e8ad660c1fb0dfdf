# Draws the results table of docs/reference/benchmarks.md:
#   awk -f bench/chart.awk docs/reference/benchmarks.md >docs/reference/benchmarks.svg
BEGIN { FS = " *\\| *"; LEFT = 230; DECADE = 130; ROW = 19; TOP = 58; LEAST = 0.01; DECADES = 4.5 }

function x_of(ratio) {
    return sprintf("%.1f", LEFT + DECADE * log(ratio / LEAST) / log(10)) + 0
}

function text(x, y, anchor, words) {
    printf "<text x=\"%s\" y=\"%s\" text-anchor=\"%s\">%s</text>\n", x, y, anchor, words
}

/^#/ { in_results = $0 == "## Results" }

in_results && NF == 9 && $7 ~ /^[0-9]/ {
    workload = $2 != "" ? $2 : workload
    label[++count] = workload " against " $5
    ratio[count] = $7 + 0
    target[count] = $8 + 0
    is_missed[count] = $7 ~ /missed/
}

END {
    bottom = TOP + count * ROW
    width = LEFT + DECADE * DECADES + 90
    printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\"", width, bottom + 26
    print " font-family=\"sans-serif\" font-size=\"12\" fill=\"#222\">"
    print "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>"
    text(width / 2, 20, "middle", "Baseline ÷ Pawl, on a log scale: to the right of 1, Pawl is the faster or smaller")
    text(width / 2, 38, "middle", "A black stroke is the target. Blue bars meet it, and orange ones miss it.")
    for (step = LEAST; step <= 100; step *= 10) {
        printf "<path d=\"M%s %dV%d\" stroke=\"%s\"/>\n", x_of(step), TOP - 4, bottom + 2,
            step == 1 ? "#777" : "#ddd"
        text(x_of(step), bottom + 17, "middle", step)
    }
    for (i = 1; i <= count; i++) {
        y = TOP + (i - 0.5) * ROW
        text(LEFT - 10, y + 4, "end", label[i])
        printf "<path d=\"M%s %sH%s\" stroke-width=\"11\" stroke=\"%s\"/>\n", x_of(1), y,
            x_of(ratio[i]), is_missed[i] ? "#e08a1e" : "#3673b8"
        printf "<path d=\"M%s %sv15\" stroke-width=\"2\" stroke=\"#000\"/>\n", x_of(target[i]), y - 7.5
        text(width - 12, y + 4, "end", ratio[i] (is_missed[i] ? ", missed" : ""))
    }
    print "</svg>"
}
