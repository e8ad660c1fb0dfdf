#include "wal/codec.h"

#include <lz4.h>

enum {
    SAMPLE_WORDS = 96,
    SPARSE_SHARE = 4, /* a body is sparse if less than one residual in so many is not 0 */
    MIN_LZ4_BYTES = 64,
    GROUP_WORDS = 8 /* zeroes are passed over so many at a time */
};

static inline uint32_t zigzag(uint32_t residual) {
    return residual << 1 ^ (0U - (residual >> 31));
}

static inline uint32_t unzigzag(uint32_t coded) {
    return coded >> 1 ^ (0U - (coded & 1));
}

static uint32_t significant_bytes(uint32_t residual) {
    return residual == 0 ? 0 : 4 - (uint32_t)__builtin_clz(zigzag(residual)) / 8;
}

static void grow_chain(codec_chain *chain, uint32_t words) {
    ASSERT(chain->words <= words && words <= CODEC_UNIT_WORDS);
    const size_t bytes = (size_t)(words - chain->words) * sizeof(uint32_t);
    memset(chain->values + chain->words, 0, bytes);
    memset(chain->steps + chain->words, 0, bytes);
    chain->words = words;
}

/* Compares orders 1 and 2 on a sample. Its step is prime, so that it meets every field of a struct.
 */
static uint8_t choose_order(const codec_chain *chain, const uint32_t *unit) {
    const uint32_t step = chain->words > 16 * SAMPLE_WORDS  ? 31
                          : chain->words > 2 * SAMPLE_WORDS ? 7
                                                            : 1;
    uint32_t first_cost = 0;
    uint32_t second_cost = 0;
    for (uint32_t i = 0; i < chain->words; i += step) {
        first_cost += significant_bytes(unit[i] - chain->values[i]);
        second_cost += significant_bytes(unit[i] - chain->values[i] - chain->steps[i]);
    }
    return second_cost < first_cost ? 2 : 1;
}

/* Advances the chain, writes the zigzagged residuals, and returns how many are not 0. */
static uint32_t take_residuals(const codec_chain *chain, const uint32_t *restrict unit,
                               uint8_t order, uint32_t *restrict residuals) {
    uint32_t *restrict values = chain->values;
    uint32_t *restrict steps = chain->steps;
    const uint32_t words = chain->words;
    const uint32_t uses_steps = order == 2 ? UINT32_MAX : 0;
    const uint32_t keeps_steps = order != 0 ? UINT32_MAX : 0;
    uint32_t count = 0;
    for (size_t i = 0; i < words; i++) {
        const uint32_t step = unit[i] - values[i];
        const uint32_t residual = zigzag(step - (steps[i] & uses_steps));
        values[i] = unit[i];
        steps[i] = step & keeps_steps;
        residuals[i] = residual;
        count += residual != 0;
    }
    return count;
}

static bool group_is_zero(const uint32_t *words) {
    uint64_t parts[GROUP_WORDS / 2];
    memcpy(parts, words, sizeof parts);
    return (parts[0] | parts[1] | parts[2] | parts[3]) == 0;
}

/* Moves the residuals that are not 0 to the front, and notes the zeroes before each. */
static void squeeze(codec_scratch *scratch, uint32_t words) {
    uint32_t *residuals = scratch->residuals;
    uint32_t count = 0;
    uint32_t next = 0;
    for (uint32_t start = 0; start < words; start += GROUP_WORDS) {
        const uint32_t end = (uint32_t)min_u64(start + GROUP_WORDS, words);
        if (end - start == GROUP_WORDS && group_is_zero(residuals + start)) {
            continue;
        }
        for (uint32_t i = start; i < end; i++) {
            const uint32_t residual = residuals[i];
            residuals[count] = residual;
            scratch->gaps[count] = (uint16_t)(i - next);
            next = residual != 0 ? i + 1 : next;
            count += residual != 0;
        }
    }
}

static void split_planes(const uint32_t *restrict words, size_t count, uint8_t *restrict planes) {
    for (size_t i = 0; i < count; i++) {
        planes[i] = (uint8_t)words[i];
        planes[count + i] = (uint8_t)(words[i] >> 8);
        planes[2 * count + i] = (uint8_t)(words[i] >> 16);
        planes[3 * count + i] = (uint8_t)(words[i] >> 24);
    }
}

static inline uint32_t residual_at(const uint8_t *planes, size_t count, size_t i) {
    return unzigzag(planes[i] | (uint32_t)planes[count + i] << 8 |
                    (uint32_t)planes[2 * count + i] << 16 | (uint32_t)planes[3 * count + i] << 24);
}

static size_t body_bytes(const codec_header *header) {
    return (size_t)header->count * ((header->flags & CODEC_SPARSE) != 0 ? 6 : 4);
}

size_t codec_encode(codec_chain *chain, const uint32_t *unit, uint32_t words,
                    codec_scratch *scratch, uint8_t *coded) {
    ASSERT(words > 0);
    const bool is_first = chain->words == 0;
    grow_chain(chain, words);
    codec_header header = {.words = (uint16_t)words,
                           .count = (uint16_t)words,
                           .order = is_first ? 0 : choose_order(chain, unit)};
    const uint32_t count = take_residuals(chain, unit, header.order, scratch->residuals);
    uint8_t *planes = scratch->body;
    if (count < words / SPARSE_SHARE) {
        header.flags = CODEC_SPARSE;
        header.count = (uint16_t)count;
        squeeze(scratch, words);
        for (uint32_t i = 0; i < count; i++) {
            planes[i] = (uint8_t)scratch->gaps[i];
            planes[count + i] = (uint8_t)(scratch->gaps[i] >> 8);
        }
        planes += 2 * (size_t)count;
    }
    split_planes(scratch->residuals, header.count, planes);

    size_t size = body_bytes(&header);
    uint8_t *body = coded + sizeof header;
    const int packed = size < MIN_LZ4_BYTES
                           ? 0
                           : LZ4_compress_default((const char *)scratch->body, (char *)body,
                                                  (int)size, (int)size - 1);
    if (packed > 0) {
        header.flags |= CODEC_LZ4;
        size = (size_t)packed;
    } else {
        memcpy(body, scratch->body, size);
    }
    memcpy(coded, &header, sizeof header);
    return sizeof header + size;
}

bool codec_read_header(const uint8_t *coded, size_t size, codec_header *header) {
    if (size < sizeof *header || size > CODEC_MAX_BYTES) {
        return false;
    }
    memcpy(header, coded, sizeof *header);
    const bool has_count = (header->flags & CODEC_SPARSE) != 0
                               ? header->count < header->words / SPARSE_SHARE
                               : header->count == header->words;
    return header->words > 0 && header->words <= CODEC_UNIT_WORDS && has_count &&
           header->order <= 2 &&
           header->flags <= (CODEC_SPARSE | CODEC_LZ4 | (header->order == 0 ? CODEC_LONE : 0)) &&
           header->reserved == 0 &&
           ((header->flags & CODEC_LZ4) != 0 || size == sizeof *header + body_bytes(header));
}

static inline uint32_t gap_at(const uint8_t *body, size_t count, size_t i) {
    return body[i] | (uint32_t)body[count + i] << 8;
}

static bool gaps_fit(const codec_header *header, const uint8_t *body) {
    uint32_t end = 0;
    for (uint32_t i = 0; i < header->count; i++) {
        end += gap_at(body, header->count, i) + 1;
    }
    return end <= header->words;
}

static void add_to_steps(const codec_header *header, const uint8_t *restrict body,
                         uint32_t *restrict steps) {
    const size_t count = header->count;
    if ((header->flags & CODEC_SPARSE) == 0) {
        for (size_t i = 0; i < count; i++) {
            steps[i] += residual_at(body, count, i);
        }
        return;
    }
    for (size_t i = 0, word = 0; i < count; i++, word++) {
        word += gap_at(body, count, i);
        steps[word] += residual_at(body + 2 * count, count, i);
    }
}

static void take_steps(uint32_t *restrict values, const uint32_t *restrict steps, size_t words) {
    for (size_t i = 0; i < words; i++) {
        values[i] += steps[i];
    }
}

bool codec_decode(codec_chain *chain, const uint8_t *coded, size_t size, codec_scratch *scratch) {
    codec_header header;
    if (!codec_read_header(coded, size, &header) ||
        (header.order != 0 && (chain->words == 0 || chain->words > header.words))) {
        return false;
    }
    const uint8_t *body = coded + sizeof header;
    if ((header.flags & CODEC_LZ4) != 0) {
        const int wanted = (int)body_bytes(&header);
        if (LZ4_decompress_safe((const char *)body, (char *)scratch->body,
                                (int)(size - sizeof header), wanted) != wanted) {
            return false;
        }
        body = scratch->body;
    }
    if ((header.flags & CODEC_SPARSE) != 0 && !gaps_fit(&header, body)) {
        return false;
    }

    const size_t bytes = header.words * sizeof(uint32_t);
    chain->words = header.order == 0 ? 0 : chain->words;
    grow_chain(chain, header.words);
    if (header.order == 1) {
        memset(chain->steps, 0, bytes);
    }
    add_to_steps(&header, body, chain->steps);
    take_steps(chain->values, chain->steps, header.words);
    if (header.order == 0) {
        memset(chain->steps, 0, bytes);
    }
    return true;
}
