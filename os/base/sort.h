/* Sorting and searching arrays of entries. An entry is some 64-bit words of key followed by one
 * word of id. Entries are ordered word by word, as unsigned numbers. */
#ifndef PAWL_OS_BASE_SORT_H
#define PAWL_OS_BASE_SORT_H

#include "os/base/memory.h"

enum {
    NARROW_WORDS = 2,    /* the length of the commonest entry, which has specialised code */
    MAX_ENTRY_WORDS = 33 /* in a tree; sort_entries takes longer ones too, more slowly */
};

/* Joins two words into one number, so that they compare without a branch. */
static inline __uint128_t word_pair(uint64_t high, uint64_t low) {
    return (__uint128_t)high << 64 | low;
}

SPECIALISED bool entry_less(const uint64_t *a, const uint64_t *b, size_t words) {
    if (words == NARROW_WORDS) {
        return word_pair(a[0], a[1]) < word_pair(b[0], b[1]);
    }
    for (size_t word = 0; word < words; word++) {
        if (a[word] != b[word]) {
            return a[word] < b[word];
        }
    }
    return false;
}

/* Returns -1, 0 or 1 as the first `words` words of `a` are below, equal to or above those of
 * `b`. */
static inline int key_compare(const uint64_t *a, const uint64_t *b, uint32_t words) {
    for (uint32_t i = 0; i < words; i++) {
        if (a[i] != b[i]) {
            return a[i] < b[i] ? -1 : 1;
        }
    }
    return 0;
}

/* Searches an array that is sorted by the word with which each element starts. Returns the index of
 * the first element whose word is not below `word`, or `count` if there is none. */
static inline size_t word_search(const void *array, size_t count, size_t element_size,
                                 uint64_t word) {
    size_t low = 0;
    while (low < count) {
        const size_t middle = (low + count) / 2;
        if (*(const uint64_t *)((const uint8_t *)array + middle * element_size) < word) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low;
}

/* Sorts entries of `key_words` + 1 words in place. Fails only for lack of memory, and the entries
 * are then unchanged. */
pawl_status sort_entries(const os_table *os, uint64_t *entries, size_t count, uint32_t key_words);

/* Calls `work` for each part of one step of a sort, perhaps for several at once. */
typedef void sort_part(void *user, size_t part);
typedef void sort_sharer(const os_table *os, size_t part_count, sort_part *work, void *user);

/* Does what sort_entries does, in steps whose parts are independent. */
pawl_status sort_entries_in_parts(const os_table *os, uint64_t *entries, size_t count,
                                  uint32_t key_words, sort_sharer *share);

#endif
