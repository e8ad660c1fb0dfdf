# Lists a page's relative links, or the anchors of its headings. Code is passed over.
#
#   -v list=links     "LINE TARGET" for each link or image whose target has no scheme
#   -v list=anchors   each heading as GitHub names it: lower case, no punctuation, hyphens for spaces

/^[ \t]*(```|~~~)/ { in_code = !in_code; next }
in_code { next }

list == "anchors" && sub(/^#+ +/, "") {
    anchor = tolower($0)
    gsub(/[^a-z0-9_ -]/, "", anchor)
    gsub(/ /, "-", anchor)
    print anchor
}

list == "links" {
    rest = $0
    gsub(/`[^`]*`/, "", rest)
    while (match(rest, /\]\([^)]*\)/)) {
        target = substr(rest, RSTART + 2, RLENGTH - 3)
        rest = substr(rest, RSTART + RLENGTH)
        if (target !~ /^[a-z]+:/) print NR, target
    }
}
