/* Walks data.mdb with plain reads, and checks it: LMDB trusts every byte, and keeps no checksums.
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
#ifndef PAWL_RECOVERY_STORE_STORE_PAGES_H
#define PAWL_RECOVERY_STORE_STORE_PAGES_H

#include "recovery/store/pieces.h"

enum { META_WORDS = 19 };
enum { STORE_PAGE_BYTES = 4096 }; /* of a new file */

/* Creates a file that holds two empty trees, and does not sync it. LMDB would take the machine's
 * page size for a new file, but keeps the one that it finds. */
pawl_status store_pages_create(const os_table *os, const char *path);

/* The file as of one commit. */
typedef struct store_pages {
    const os_table *os;
    const char *path;
    os_file file;
    int64_t opener;            /* the process, whose lock a forked child must not end */
    uint64_t meta[META_WORDS]; /* a copy of the meta page, which identifies the commit */
    uint64_t commit;
    uint64_t page_bytes;
    uint64_t total;   /* pages, up to the last one that the meta names */
    uint64_t entries; /* of the main tree */
    uint64_t free;    /* known after a walk of both trees */
} store_pages;

/* META_AGREED takes the newer meta page, and requires rule 1. The other two are for a rescue: if
 * only one meta page is sound, both take that one. */
typedef enum meta_choice { META_AGREED, META_NEWER, META_OLDER } meta_choice;

/* Opens the file at a commit. A missing or empty file, which LMDB would take for a new database,
 * gives PAWL_CORRUPT. The caller closes it even after a failure. */
pawl_status store_pages_open(store_pages *opened, const os_table *os, const char *path,
                             meta_choice choice);
void store_pages_close(store_pages *closed);

/* Returns whether the file at `path` has another commit by now, or can no longer be read. */
bool store_pages_have_moved(const store_pages *pages);

typedef struct store_entry {
    piece_key key;
    uint64_t offset;   /* of the value, in the file */
    uint64_t checksum; /* its first 8 bytes */
    uint32_t size;
} store_entry;

typedef pawl_status store_visitor(void *user, const store_entry *entry);

/* How much a walk covers: the path to the last entry, the main tree, or the free tree too. A
 * rescue does without the free tree. */
typedef enum walk_scope { WALK_LAST_ENTRY, WALK_MAIN_TREE, WALK_BOTH_TREES } walk_scope;

/* Checks the pages that it passes, and visits the main tree's entries in order. */
pawl_status store_pages_walk(store_pages *pages, walk_scope scope, store_visitor *visit,
                             void *user);

#endif
