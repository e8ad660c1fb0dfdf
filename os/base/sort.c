/* A radix sort of entries, most significant digit first. Each digit starts at the highest bit in
 * which the entries at hand differ, so small numbers, shared prefixes and equal keys cost no
 * passes. */
#include "os/base/sort.h"

#include "os/base/bytes.h"
#include <string.h>

enum { INSERTION_ENTRIES = 24, MAX_DIGIT_BITS = 10 };

/* Scratch memory that all depths of the recursion share, so that its stack frames stay small. */
typedef struct sorter {
    size_t offsets[1 << MAX_DIGIT_BITS];
    uint64_t *spare; /* room for all the entries */
} sorter;

/* The bits of an entry that one pass sorts by. */
typedef struct digit {
    size_t word;
    uint32_t shift;
    uint64_t mask;
} digit;

static inline size_t digit_of(const uint64_t *entry, digit digit) {
    return entry[digit.word] >> digit.shift & digit.mask;
}

SPECIALISED void insertion_sort(uint64_t *entries, size_t count, size_t words) {
    const size_t entry_bytes = words * sizeof(uint64_t);
    for (size_t i = 1; i < count; i++) {
        uint64_t entry[MAX_ENTRY_WORDS];
        uint64_t *hole = entries + i * words;
        memcpy(entry, hole, entry_bytes);
        for (; hole > entries && entry_less(entry, hole - words, words); hole -= words) {
            memcpy(hole, hole - words, entry_bytes);
        }
        memcpy(hole, entry, entry_bytes);
    }
}

/* Chooses the highest bits in which the entries differ, from `first_word` on. Returns false if the
 * entries are all equal. */
SPECIALISED bool choose_digit(const uint64_t *entries, size_t count, size_t first_word,
                              digit *chosen, size_t words) {
    for (size_t word = first_word; word < words; word++) {
        uint64_t differing = 0;
        for (size_t i = 1; i < count; i++) {
            differing |= entries[i * words + word] ^ entries[word];
        }
        if (differing != 0) {
            const uint32_t width = 64 - (uint32_t)__builtin_clzll(differing);
            /* Aims for about one bucket for each entry. */
            const uint32_t useful = 64 - (uint32_t)__builtin_clzll(count);
            const uint32_t bits = (uint32_t)min_u64(min_u64(width, useful), MAX_DIGIT_BITS);
            *chosen = (digit){word, width - bits, (UINT64_C(1) << bits) - 1};
            return true;
        }
    }
    return false;
}

/* Orders the entries by one digit, and keeps the order of those that share it. */
SPECIALISED void distribute(sorter *sorter, uint64_t *entries, size_t count, digit digit,
                            size_t words) {
    const size_t entry_bytes = words * sizeof(uint64_t);
    memset(sorter->offsets, 0, (digit.mask + 1) * sizeof(size_t));
    for (size_t i = 0; i < count; i++) {
        sorter->offsets[digit_of(entries + i * words, digit)]++;
    }
    size_t total = 0;
    for (size_t bucket = 0; bucket <= digit.mask; bucket++) {
        const size_t size = sorter->offsets[bucket];
        sorter->offsets[bucket] = total;
        total += size;
    }
    for (size_t i = 0; i < count; i++) {
        const uint64_t *entry = entries + i * words;
        const size_t position = sorter->offsets[digit_of(entry, digit)]++;
        memcpy(sorter->spare + position * words, entry, entry_bytes);
    }
    memcpy(entries, sorter->spare, count * entry_bytes);
}

SPECIALISED bool is_sorted(const uint64_t *entries, size_t count, size_t words) {
    for (size_t i = 1; i < count; i++) {
        if (entry_less(entries + i * words, entries + (i - 1) * words, words)) {
            return false;
        }
    }
    return true;
}

static void radix_sort(sorter *sorter, uint64_t *entries, size_t count, size_t first_word,
                       size_t words);

SPECIALISED void radix_sort_of(sorter *sorter, uint64_t *entries, size_t count, size_t first_word,
                               size_t words) {
    digit digit;
    /* Entries tend to arrive in order of id, so those with equal keys often need nothing more. */
    if (is_sorted(entries, count, words) ||
        !choose_digit(entries, count, first_word, &digit, words)) {
        return;
    }
    distribute(sorter, entries, count, digit, words);
    /* Recurses only into large buckets. One insertion sort orders all the small buckets between two
     * large ones, without finding their boundaries. */
    size_t sorted = 0;
    for (size_t start = 0; start + INSERTION_ENTRIES < count;) {
        const size_t bucket = digit_of(entries + start * words, digit);
        size_t end = start + INSERTION_ENTRIES;
        if (digit_of(entries + end * words, digit) != bucket) {
            start++;
            continue;
        }
        while (end < count && digit_of(entries + end * words, digit) == bucket) {
            end++;
        }
        insertion_sort(entries + sorted * words, start - sorted, words);
        radix_sort(sorter, entries + start * words, end - start, digit.word, words);
        start = end;
        sorted = end;
    }
    insertion_sort(entries + sorted * words, count - sorted, words);
}

/* Sorts entries that agree in the words before `first_word`. */
static void radix_sort(sorter *sorter, uint64_t *entries, size_t count, size_t first_word,
                       size_t words) {
    if (words == NARROW_WORDS) {
        radix_sort_of(sorter, entries, count, first_word, NARROW_WORDS);
    } else {
        radix_sort_of(sorter, entries, count, first_word, words);
    }
}

static void swap_entries(uint64_t *a, uint64_t *b, size_t words) {
    for (size_t i = 0; i < words; i++) {
        const uint64_t word = a[i];
        a[i] = b[i];
        b[i] = word;
    }
}

static void sift_down(uint64_t *entries, size_t count, size_t words, size_t at) {
    for (size_t child = 0; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count &&
                 entry_less(entries + child * words, entries + (child + 1) * words, words);
        if (!entry_less(entries + at * words, entries + child * words, words)) {
            return;
        }
        swap_entries(entries + at * words, entries + child * words, words);
    }
}

/* For entries of any length. */
OUT_OF_LINE static void heap_sort(uint64_t *entries, size_t count, size_t words) {
    for (size_t at = count / 2; at > 0; at--) {
        sift_down(entries, count, words, at - 1);
    }
    while (count > 1) {
        swap_entries(entries, entries + --count * words, words);
        sift_down(entries, count, words, 0);
    }
}

pawl_status sort_entries(const os_table *os, uint64_t *entries, size_t count, uint32_t key_words) {
    const size_t words = (size_t)key_words + 1;
    if (UNLIKELY(words > MAX_ENTRY_WORDS)) {
        heap_sort(entries, count, words);
        return PAWL_OK;
    }
    if (count <= INSERTION_ENTRIES) {
        insertion_sort(entries, count, words);
        return PAWL_OK;
    }
    if (is_sorted(entries, count, words)) {
        return PAWL_OK;
    }
    const size_t size = sizeof(sorter) + count * words * sizeof(uint64_t);
    sorter *sorter = memory_allocate_large(os, size);
    if (sorter == NULL) {
        return FAIL_MEMORY();
    }
    sorter->spare = (uint64_t *)(sorter + 1);
    radix_sort(sorter, entries, count, 0, words);
    memory_release_large(os, sorter, size);
    ASSERT(is_sorted(entries, count, words));
    return PAWL_OK;
}

/* ---- In parts: the first pass goes by slices of the entries, and the others by its buckets. ----
 */

enum { SLICES = 32 };

typedef struct shared_sort {
    uint64_t *entries;
    size_t count;
    size_t words;
    digit first;
    size_t offsets[SLICES][1 << MAX_DIGIT_BITS]; /* where a slice's next entry of a bucket goes */
    uint64_t spare[];
} shared_sort;

static uint64_t *slice_start(const shared_sort *shared, size_t slice) {
    return shared->entries + shared->count * slice / SLICES * shared->words;
}

static void count_slice(void *user, size_t slice) {
    shared_sort *shared = user;
    const digit first = shared->first;
    const size_t words = shared->words;
    const uint64_t *end = slice_start(shared, slice + 1);
    size_t *counts = shared->offsets[slice];
    memset(counts, 0, sizeof shared->offsets[slice]);
    for (const uint64_t *entry = slice_start(shared, slice); entry < end; entry += words) {
        counts[digit_of(entry, first)]++;
    }
}

static void distribute_slice(void *user, size_t slice) {
    shared_sort *shared = user;
    const digit first = shared->first;
    const size_t words = shared->words;
    const uint64_t *end = slice_start(shared, slice + 1);
    for (const uint64_t *entry = slice_start(shared, slice); entry < end; entry += words) {
        bytes_copy(shared->spare + shared->offsets[slice][digit_of(entry, first)]++ * words, entry,
                   words * sizeof *entry);
    }
}

/* By now the last slice's offsets are the ends of the buckets. */
static void sort_bucket(void *user, size_t bucket) {
    shared_sort *shared = user;
    const size_t *ends = shared->offsets[SLICES - 1];
    const size_t start = bucket > 0 ? ends[bucket - 1] : 0;
    const size_t count = ends[bucket] - start;
    uint64_t *entries = shared->entries + start * shared->words;
    sorter own;
    own.spare = shared->spare + start * shared->words;
    memcpy(entries, own.spare, count * shared->words * sizeof *entries);
    radix_sort(&own, entries, count, shared->first.word, shared->words);
}

pawl_status sort_entries_in_parts(const os_table *os, uint64_t *entries, size_t count,
                                  uint32_t key_words, sort_sharer *share) {
    ASSERT(key_words < MAX_ENTRY_WORDS);
    const size_t words = (size_t)key_words + 1;
    digit first;
    if (is_sorted(entries, count, words) || !choose_digit(entries, count, 0, &first, words)) {
        return PAWL_OK;
    }
    const size_t size = sizeof(shared_sort) + count * words * sizeof(uint64_t);
    shared_sort *shared = memory_allocate_large(os, size);
    if (shared == NULL) {
        return FAIL_MEMORY();
    }
    shared->entries = entries;
    shared->count = count;
    shared->words = words;
    shared->first = first;
    share(os, SLICES, count_slice, shared);
    size_t total = 0;
    for (size_t bucket = 0; bucket <= first.mask; bucket++) {
        for (size_t slice = 0; slice < SLICES; slice++) {
            const size_t held = shared->offsets[slice][bucket];
            shared->offsets[slice][bucket] = total;
            total += held;
        }
    }
    share(os, SLICES, distribute_slice, shared);
    share(os, first.mask + 1, sort_bucket, shared);
    memory_release_large(os, shared, size);
    ASSERT(is_sorted(entries, count, words));
    return PAWL_OK;
}
