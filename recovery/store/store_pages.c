#include "recovery/store/store_pages.h"

#include "os/base/error.h"
#include "os/base/memory.h"
#include "os/thread.h"

#include <inttypes.h>
#include <string.h>

enum { PAGE_BRANCH = 1, PAGE_LEAF = 2, PAGE_OVERFLOW = 4, PAGE_META = 8 };
enum { NODE_OVERFLOWS = 1, TREE_INTEGER_KEYS = 8 };
/* LMDB notes in the free tree's flags that the file was made with MDB_NOSUBDIR. */
enum { MADE_WITHOUT_FOLDER = 0x4000 };
enum { META_PAGES = 2, META_VERSION = 1, MIN_PAGE_BYTES = 4096, MAX_PAGE_BYTES = 32768 };
enum { MAX_DEPTH = 31 }; /* LMDB's cursors hold 32 pages, and a split may add a level */

#define META_MAGIC UINT32_C(0xbeefc0de)
#define NO_PAGE UINT64_MAX

typedef struct page_header {
    uint64_t number;
    uint16_t unused;
    uint16_t kind;
    uint16_t lower; /* in an overflow page, these two are the halves of the number of pages */
    uint16_t upper;
} page_header;

typedef struct node_header {
    uint32_t size;  /* of the value; in a branch, the low bits of the child's number */
    uint16_t flags; /* in a branch, the high bits */
    uint16_t key_bytes;
} node_header;

typedef struct tree_counts {
    uint64_t branches;
    uint64_t leaves;
    uint64_t overflows;
    uint64_t entries;
} tree_counts;

typedef struct tree_header {
    uint32_t page_bytes; /* in the free tree's only */
    uint16_t flags;
    uint16_t depth;
    tree_counts counts;
    uint64_t root;
} tree_header;

typedef struct meta_page {
    page_header header;
    uint32_t magic;
    uint32_t version;
    uint64_t address; /* LMDB ignores this and the next, as Pawl gives it a map size */
    uint64_t map_bytes;
    tree_header free_tree;
    tree_header main_tree;
    uint64_t last_page;
    uint64_t commit;
} meta_page;

_Static_assert(sizeof(meta_page) == META_WORDS * sizeof(uint64_t), "a store_pages holds a meta");

typedef struct walk {
    const os_table *os;
    const char *path;
    os_file file;
    meta_page meta;
    uint64_t page_bytes;
    uint64_t file_pages;
    uint64_t *claimed; /* a bit for each page */
    uint8_t *levels;   /* a page for each level of a tree */
    byte_buffer value;
    uint64_t free_pages;
    uint64_t free_past_end;
    walk_scope scope;
    store_visitor *visit;
    void *user;

    /* These describe the tree that is being walked. */
    const tree_header *tree;
    tree_counts counts;
    uint8_t last_key[STORE_KEY_BYTES]; /* in the order of memcmp */
    bool last_key_may_repeat;
} walk;

static pawl_status damaged(const walk *state, uint64_t number, const char *how) {
    return FAIL(PAWL_CORRUPT, "%s is damaged: page %" PRIu64 " %s", state->path, number, how);
}

static pawl_status read_page(const walk *state, uint64_t number, size_t from, void *data,
                             size_t size) {
    const int code =
        state->os->read(state->os, state->file, data, size, number * state->page_bytes + from);
    if (code == ENODATA) {
        return damaged(state, number, "is cut short");
    }
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot read", state->path);
}

static uint64_t read_word(const uint8_t *bytes) {
    uint64_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static bool in_free_tree(const walk *state) {
    return state->tree == &state->meta.free_tree;
}

static pawl_status claim(walk *state, uint64_t number) {
    if (number < META_PAGES || number > state->meta.last_page) {
        return damaged(state, number, "is named, and is out of range");
    }
    const uint64_t mask = UINT64_C(1) << number % 64;
    if ((state->claimed[number / 64] & mask) != 0) {
        return damaged(state, number, "is named twice");
    }
    state->claimed[number / 64] |= mask;
    return PAWL_OK;
}

static pawl_status claim_used(walk *state, uint64_t number) {
    PAWL_TRY(claim(state, number));
    return number < state->file_pages ? PAWL_OK
                                      : damaged(state, number, "lies past the end of the file");
}

static pawl_status check_free_list(walk *state, uint64_t leaf, const uint8_t *list, size_t size) {
    const size_t words = size / sizeof(uint64_t);
    if (words == 0 || size % sizeof(uint64_t) != 0 || read_word(list) >= words) {
        return damaged(state, leaf, "has a malformed list of free pages");
    }
    uint64_t before = NO_PAGE;
    for (uint64_t i = 1; i <= read_word(list); i++) {
        const uint64_t number = read_word(list + i * sizeof number);
        PAWL_TRY(number < before ? claim(state, number)
                                 : damaged(state, leaf, "lists free pages out of order"));
        state->free_pages++;
        state->free_past_end += number >= state->file_pages;
        before = number;
    }
    return PAWL_OK;
}

/* Checks a value's overflow pages, and gives the value's first word. */
static pawl_status check_overflow(walk *state, uint64_t first, uint32_t value_bytes,
                                  uint64_t *word) {
    struct {
        page_header header;
        uint64_t word;
    } start;
    PAWL_TRY(claim_used(state, first));
    PAWL_TRY(read_page(state, first, 0, &start, sizeof start));
    const page_header header = start.header;
    *word = start.word;
    const uint64_t pages = (uint64_t)header.upper << 16 | header.lower;
    /* A value that shrank within its commit keeps its pages. */
    if (header.number != first || header.kind != PAGE_OVERFLOW ||
        pages * state->page_bytes < sizeof header + value_bytes) {
        return damaged(state, first, "is not the overflow page that its leaf names");
    }
    for (uint64_t i = 1; i < pages; i++) {
        PAWL_TRY(claim_used(state, first + i));
    }
    state->counts.overflows += pages;
    return PAWL_OK;
}

/* Checks a leaf node's value, and visits it if it is the main tree's. `key_offset` is that of
 * the node's key in `page`. */
static pawl_status check_value(walk *state, uint64_t leaf, const uint8_t *page, size_t key_offset,
                               node_header node) {
    const uint8_t *value = page + key_offset + node.key_bytes;
    store_entry entry = {.offset = leaf * state->page_bytes + key_offset + node.key_bytes,
                         .size = node.size};
    state->counts.entries++;
    if (node.flags == NODE_OVERFLOWS) {
        PAWL_TRY(check_overflow(state, read_word(value), node.size, &entry.checksum));
        entry.offset = read_word(value) * state->page_bytes + sizeof(page_header);
    } else {
        memcpy(&entry.checksum, value, min_u64(node.size, sizeof entry.checksum));
    }
    if (!in_free_tree(state)) {
        entry.key = piece_decode_key(page + key_offset);
        return state->visit(state->user, &entry);
    }
    if (node.flags == NODE_OVERFLOWS) {
        PAWL_TRY(MEMORY_RESERVE(state->os, state->value.data, state->value.capacity, node.size));
        PAWL_TRY(
            read_page(state, read_word(value), sizeof(page_header), state->value.data, node.size));
        value = state->value.data;
    }
    return check_free_list(state, leaf, value, node.size);
}

/* Checks that keys ascend in the order of the walk. A leaf's key may equal the branch key before
 * it. */
static pawl_status check_key(walk *state, uint64_t number, const uint8_t *bytes, bool in_branch) {
    uint8_t key[STORE_KEY_BYTES] = {0};
    if (in_free_tree(state)) {
        /* LMDB would hand out the pages under key 0 and never delete their list. */
        const uint64_t commit = read_word(bytes);
        if (commit == 0 || (!in_branch && commit > state->meta.commit)) {
            return damaged(state, number, "lists the free pages of an impossible commit");
        }
        const uint64_t big_endian = __builtin_bswap64(commit);
        memcpy(key, &big_endian, sizeof big_endian);
    } else {
        memcpy(key, bytes, sizeof key);
    }
    const int order = memcmp(key, state->last_key, sizeof key);
    if (order < 0 || (order == 0 && !state->last_key_may_repeat)) {
        return damaged(state, number, "has keys out of order");
    }
    memcpy(state->last_key, key, sizeof key);
    state->last_key_may_repeat = in_branch;
    return PAWL_OK;
}

static size_t node_count(const page_header *header) {
    return (header->lower - sizeof *header) / sizeof(uint16_t);
}

static size_t node_offset(const uint8_t *page, size_t i) {
    uint16_t offset = 0;
    memcpy(&offset, page + sizeof(page_header) + i * sizeof offset, sizeof offset);
    return offset;
}

/* Returns the bytes that a node takes, or 0 if LMDB would not have written it. */
static uint64_t node_bytes(const walk *state, node_header node, bool in_leaf, bool is_first) {
    const size_t key_bytes = in_free_tree(state) ? sizeof(uint64_t) : STORE_KEY_BYTES;
    const bool needs_no_key = !in_leaf && is_first && node.key_bytes == 0;
    if ((node.key_bytes != key_bytes && !needs_no_key) ||
        (in_leaf && node.flags > NODE_OVERFLOWS)) {
        return 0;
    }
    const uint64_t value_bytes = node.flags == NODE_OVERFLOWS ? sizeof(uint64_t) : node.size;
    const uint64_t bytes = round_up(sizeof node + node.key_bytes + (in_leaf ? value_bytes : 0), 2);
    /* A split counts on any two nodes fitting one page. */
    return 2 * (bytes + sizeof(uint16_t)) <= state->page_bytes - sizeof(page_header) ? bytes : 0;
}

static bool nodes_fill_page(const walk *state, const uint8_t *page, const page_header *header) {
    const bool is_leaf = header->kind == PAGE_LEAF;
    if (header->lower < sizeof *header + (is_leaf ? 1 : 2) * sizeof(uint16_t) ||
        header->lower % 2 != 0 || header->lower > header->upper) {
        return false;
    }
    /* Each bitmap has a bit for every two bytes. If the starts are distinct and each is where
     * another node ends, the nodes cannot overlap. */
    uint64_t starts[MAX_PAGE_BYTES / 128 + 1] = {0};
    uint64_t ends[MAX_PAGE_BYTES / 128 + 1] = {0};
    for (size_t i = 0; i < node_count(header); i++) {
        node_header node;
        const size_t start = node_offset(page, i);
        if (start < header->upper || start % 2 != 0 || start + sizeof node > state->page_bytes) {
            return false;
        }
        memcpy(&node, page + start, sizeof node);
        const uint64_t end = start + node_bytes(state, node, is_leaf, i == 0);
        if (end == start || end > state->page_bytes ||
            (starts[start / 128] >> start / 2 % 64 & 1) || (ends[end / 128] >> end / 2 % 64 & 1)) {
            return false;
        }
        starts[start / 128] |= UINT64_C(1) << start / 2 % 64;
        ends[end / 128] |= UINT64_C(1) << end / 2 % 64;
    }
    starts[state->page_bytes / 128] |= 1;
    ends[header->upper / 128] |= UINT64_C(1) << header->upper / 2 % 64;
    return header->upper % 2 == 0 && memcmp(starts, ends, sizeof starts) == 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it. */
static pawl_status check_subtree(walk *state, uint64_t number, uint32_t level) {
    const bool is_leaf = level + 1 == state->tree->depth;
    uint8_t *page = state->levels + level * state->page_bytes;
    page_header header;
    PAWL_TRY(claim_used(state, number));
    PAWL_TRY(read_page(state, number, 0, page, state->page_bytes));
    memcpy(&header, page, sizeof header);
    if (header.number != number || header.kind != (is_leaf ? PAGE_LEAF : PAGE_BRANCH)) {
        return damaged(state, number, "is not the page that the tree names");
    }
    if (!nodes_fill_page(state, page, &header)) {
        return damaged(state, number, "has malformed nodes");
    }
    state->counts.leaves += is_leaf;
    state->counts.branches += !is_leaf;
    for (size_t i = state->scope == WALK_LAST_ENTRY ? node_count(&header) - 1 : 0;
         i < node_count(&header); i++) {
        node_header node;
        memcpy(&node, page + node_offset(page, i), sizeof node);
        const uint8_t *key = page + node_offset(page, i) + sizeof node;
        if (is_leaf || i > 0) {
            PAWL_TRY(check_key(state, number, key, !is_leaf));
        }
        PAWL_TRY(is_leaf ? check_value(state, number, page, (size_t)(key - page), node)
                         : check_subtree(state, (uint64_t)node.flags << 32 | node.size, level + 1));
    }
    return PAWL_OK;
}

static pawl_status check_tree(walk *state, const tree_header *tree, uint16_t flags) {
    const uint64_t meta = state->meta.header.number;
    state->tree = tree;
    state->counts = (tree_counts){0};
    memset(state->last_key, 0, sizeof state->last_key);
    state->last_key_may_repeat = true;
    if (tree->flags != flags || tree->depth > MAX_DEPTH ||
        (tree->depth == 0) != (tree->root == NO_PAGE)) {
        return damaged(state, meta, "describes an impossible tree");
    }
    if (tree->depth > 0) {
        PAWL_TRY(check_subtree(state, tree->root, 0));
    }
    return state->scope == WALK_LAST_ENTRY ||
                   memcmp(&state->counts, &tree->counts, sizeof state->counts) == 0
               ? PAWL_OK
               : damaged(state, meta, "has counts that are not its tree's");
}

static pawl_status read_meta(walk *state, uint64_t number, meta_page *meta) {
    PAWL_TRY(read_page(state, number, 0, meta, sizeof *meta));
    const uint32_t page_bytes = meta->free_tree.page_bytes;
    if (meta->header.number != number || meta->header.kind != PAGE_META ||
        meta->magic != META_MAGIC || meta->version != META_VERSION || page_bytes < MIN_PAGE_BYTES ||
        page_bytes > MAX_PAGE_BYTES || (page_bytes & (page_bytes - 1)) != 0 ||
        (number > 0 && page_bytes != state->page_bytes)) {
        return damaged(state, number, "is no meta page of LMDB's");
    }
    state->page_bytes = page_bytes;
    return PAWL_OK;
}

/* Chooses the newer meta page. The older one's trees are not looked at, because a commit that
 * failed leaves its own there. */
static pawl_status choose_meta(walk *state) {
    meta_page metas[META_PAGES];
    PAWL_TRY(read_meta(state, 0, &metas[0]));
    PAWL_TRY(read_meta(state, 1, &metas[1]));
    const bool newer = metas[1].commit > metas[0].commit;
    state->meta = metas[newer];
    const uint64_t commit = state->meta.commit;
    if (commit % 2 != newer || commit > INT64_MAX ||
        commit - metas[!newer].commit != (commit > 0)) {
        return damaged(state, newer, "does not follow the other meta page");
    }
    return PAWL_OK;
}

static pawl_status rescue_meta(walk *state, bool older) {
    meta_page metas[META_PAGES];
    const pawl_status first = read_meta(state, 0, &metas[0]);
    pawl_status second = first;
    /* The offset of the second meta page depends on the page size. The first may be damaged, so
     * try each size. */
    const uint64_t told = state->page_bytes;
    for (uint64_t bytes = MIN_PAGE_BYTES;
         bytes <= MAX_PAGE_BYTES && (bytes == MIN_PAGE_BYTES || second != PAWL_OK); bytes *= 2) {
        state->page_bytes = bytes;
        second = read_meta(state, 1, &metas[1]);
    }
    state->page_bytes = second == PAWL_OK ? state->page_bytes : told;
    if (first != PAWL_OK && second != PAWL_OK) {
        return second;
    }
    const bool has_both = first == PAWL_OK && second == PAWL_OK;
    state->meta =
        metas[has_both ? (metas[1].commit > metas[0].commit) != older : second == PAWL_OK];
    return PAWL_OK;
}

static pawl_status size_file(const walk *state, uint64_t *bytes) {
    const int code = state->os->size(state->os, state->file, bytes);
    if (code != 0) {
        return FAIL_OS(code, "%s: cannot read the size", state->path);
    }
    return *bytes > 0 ? PAWL_OK : FAIL(PAWL_CORRUPT, "%s is empty", state->path);
}

static pawl_status check_file(walk *state) {
    const meta_page *meta = &state->meta;
    uint64_t file_bytes = 0;
    PAWL_TRY(size_file(state, &file_bytes));
    state->file_pages = file_bytes / state->page_bytes;
    /* A page past the end of the file must be in a free list, where it takes one word of the
     * file. */
    if (state->file_pages < META_PAGES || meta->last_page < META_PAGES - 1 ||
        meta->last_page >= state->file_pages + file_bytes / sizeof(uint64_t)) {
        return damaged(state, meta->header.number, "names a last page that the file cannot have");
    }
    const size_t depth = min_u64(max_u64(meta->free_tree.depth, meta->main_tree.depth), MAX_DEPTH);
    state->claimed = memory_zeroed(state->os, (meta->last_page / 64 + 1) * sizeof(uint64_t));
    state->levels = memory_allocate(state->os, (depth + 1) * state->page_bytes);
    if (state->claimed == NULL || state->levels == NULL) {
        return FAIL_MEMORY();
    }
    PAWL_TRY(check_tree(state, &meta->main_tree, 0));
    if (state->scope != WALK_BOTH_TREES) {
        return PAWL_OK;
    }
    PAWL_TRY(check_tree(state, &meta->free_tree,
                        TREE_INTEGER_KEYS | (meta->free_tree.flags & MADE_WITHOUT_FOLDER)));
    return state->file_pages + state->free_past_end > meta->last_page
               ? PAWL_OK
               : damaged(state, meta->last_page, "lies past the end of the file");
}

pawl_status store_pages_create(const os_table *os, const char *path) {
    uint8_t pages[META_PAGES][STORE_PAGE_BYTES] = {0};
    for (uint64_t number = 0; number < META_PAGES; number++) {
        const meta_page meta = {
            .header = {.number = number, .kind = PAGE_META},
            .magic = META_MAGIC,
            .version = META_VERSION,
            .free_tree = {.page_bytes = STORE_PAGE_BYTES,
                          .flags = TREE_INTEGER_KEYS | MADE_WITHOUT_FOLDER,
                          .root = NO_PAGE},
            .main_tree = {.root = NO_PAGE},
            .last_page = META_PAGES - 1,
        };
        memcpy(pages[number], &meta, sizeof meta);
    }
    os_file file = OS_NO_FILE;
    int code = os->open(os, path, OS_OPEN_CREATE, &file);
    if (code == 0) {
        code = os->write(os, file, pages, sizeof pages, 0);
        os->close(os, file);
    }
    return code == 0 ? PAWL_OK : FAIL_OS(code, "%s: cannot create", path);
}

pawl_status store_pages_open(store_pages *opened, const os_table *os, const char *path,
                             meta_choice choice) {
    *opened = (store_pages){.os = os, .path = path, .opener = process_identity()};
    const int code = os->open(os, path, OS_OPEN_READ, &opened->file);
    if (code != 0) {
        opened->file = OS_NO_FILE;
        return code == ENOENT ? FAIL(PAWL_CORRUPT, "%s is missing", path)
                              : FAIL_OS(code, "%s: cannot open", path);
    }
    walk state = {.os = os, .path = path, .file = opened->file};
    uint64_t file_bytes = 0;
    PAWL_TRY(size_file(&state, &file_bytes));
    PAWL_TRY(choice == META_AGREED ? choose_meta(&state)
                                   : rescue_meta(&state, choice == META_OLDER));
    memcpy(opened->meta, &state.meta, sizeof opened->meta);
    opened->commit = state.meta.commit;
    opened->page_bytes = state.page_bytes;
    opened->total = state.meta.last_page + 1;
    opened->entries = state.meta.main_tree.counts.entries;
    return PAWL_OK;
}

void store_pages_close(store_pages *closed) {
    if (closed->os != NULL && closed->file.handle >= 0) {
        if (closed->opener == process_identity()) {
            closed->os->unlock(closed->os, closed->file);
        }
        closed->os->close(closed->os, closed->file);
        closed->file = OS_NO_FILE;
    }
}

bool store_pages_have_moved(const store_pages *pages) {
    saved_error before = {0};
    error_save(&before, PAWL_ABORTED);
    store_pages now;
    (void)store_pages_open(&now, pages->os, pages->path,
                           META_AGREED); /* a failure leaves a meta of zeroes */
    store_pages_close(&now);
    (void)error_restore(&before);
    return memcmp(now.meta, pages->meta, sizeof now.meta) != 0;
}

pawl_status store_pages_walk(store_pages *pages, walk_scope scope, store_visitor *visit,
                             void *user) {
    walk state = {.os = pages->os,
                  .path = pages->path,
                  .file = pages->file,
                  .page_bytes = pages->page_bytes,
                  .scope = scope,
                  .visit = visit,
                  .user = user};
    memcpy(&state.meta, pages->meta, sizeof state.meta);
    const pawl_status status = check_file(&state);
    pages->free = state.free_pages;
    buffer_release(pages->os, &state.value);
    memory_release(pages->os, state.levels);
    memory_release(pages->os, state.claimed);
    return status;
}
