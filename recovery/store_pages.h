/* Checks data.mdb before LMDB sees it: LMDB trusts every byte, and keeps no checksums.
 *
 * The file is a row of pages. Each starts with a page_header that repeats its number. Pages 0 and 1
 * hold a meta each, and commit T writes the one in page T % 2. A meta names the last page and the
 * roots of two B+trees: the main tree, and the free tree, which maps a commit's number to the pages
 * that it gave up, as a count and then their numbers, descending. A tree page holds u16 offsets
 * from its header up to `lower`, and their nodes from `upper` to its end. A node is a node_header,
 * the key and, in a leaf, the value or the number of the overflow pages' first.
 *
 * A file is valid if, for the commit that is read:
 * 1. The metas agree on the page size, and are of consecutive commits.
 * 2. Every page in use lies in the file, has its own number and the kind that its depth calls for.
 * 3. A page's nodes fill it from `upper` on, without a gap or an overlap. A leaf has one at least,
 *    and a branch two.
 * 4. Keys have their tree's size and ascend. A branch's keys, but for the first, part its children.
 * 5. The meta's counts are those of the trees.
 * 6. No page is reached twice, or both used and free, or past the last. Those past the end of the
 *    file are all free: LMDB does not write a page that one commit both took and gave up.
 *
 * The main tree's values are not read; they carry their own checksums. */
#ifndef PAWL_RECOVERY_STORE_PAGES_H
#define PAWL_RECOVERY_STORE_PAGES_H

#include "os/os.h"

enum { STORE_KEY_BYTES = 12 };

typedef struct store_pages {
    uint64_t page_bytes;
    uint64_t total; /* up to the last page */
    uint64_t free;
    uint64_t entries; /* of the main tree */
} store_pages;

/* Checks the newer commit. Nobody may write the file meanwhile. A missing or empty file, which LMDB
 * would take for a new database, is PAWL_CORRUPT too. Only a writer needs the free tree. */
pawl_status store_pages_check(const os_table *os, const char *path, bool with_free_tree,
                              store_pages *found);

#endif
