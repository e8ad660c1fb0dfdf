# Cuts a page's code into files in the current folder. check.sh says what becomes of them.
#
#   ```c            N.block; each of its paragraphs as HEADING-M; a line in `blocks`
#   ```c >FILE      a step in `steps` that writes FILE, or with >> appends to it
#   ```console      a step for each "$ command", with the output that follows it

function step(action, file) {
    count++
    out = count ".block"
    printf "" >out
    print action, NR, out, file >"steps"
}

BEGIN { printf "" >"blocks"; printf "" >"steps" }

!inside && /^#+ / {
    heading = tolower($0)
    gsub(/[^a-z0-9]+/, "-", heading)
    gsub(/^-|-$/, "", heading)
}

!inside && /^[ \t]*(```|~~~)/ {
    inside = 1
    sub(/^[ \t]*(`+|~+)/, "")
    kind = tolower($1)
    if (kind == "c" && $2 ~ /^>/) {
        kind = "file"
        action = $2 ~ /^>>/ ? "append" : "write"
        sub(/^>+/, "", $2)
        step(action, $2)
    } else if (kind == "c") {
        out = ++count ".block"
        printf "" >out
        entry = NR " " out
        paragraph = ""
    }
    next
}

inside && /^[ \t]*(```|~~~)/ {
    if (kind == "c") print entry >"blocks"
    inside = 0
    next
}

inside && kind == "console" && /^\$ / { step("run", substr($0, 3)); next }
inside && (kind == "c" || kind == "file" || kind == "console") { print >out }

inside && kind == "c" {
    if (NF == 0) {
        paragraph = ""
        next
    }
    if (paragraph == "") {
        paragraph = heading "-" ++paragraphs[heading]
        entry = entry " " paragraph
        printf "#line %d \"%s\"\n", NR, page >paragraph
    }
    print >paragraph
}

END {
    if (inside) {
        print page ": a code block is not closed" >"/dev/stderr"
        exit 1
    }
}
