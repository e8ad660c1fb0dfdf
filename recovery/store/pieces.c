#include "recovery/store/pieces.h"

#include "os/base/error.h"

#include <inttypes.h>
#include <xxhash.h>

stored_key piece_encode_key(piece_key key) {
    stored_key encoded;
    const uint32_t stream = __builtin_bswap32(key.stream);
    const uint64_t number = __builtin_bswap64(key.number);
    memcpy(encoded.bytes, &stream, sizeof stream);
    memcpy(encoded.bytes + sizeof stream, &number, sizeof number);
    return encoded;
}

piece_key piece_decode_key(const uint8_t *bytes) {
    piece_key key;
    memcpy(&key.stream, bytes, sizeof key.stream);
    memcpy(&key.number, bytes + sizeof key.stream, sizeof key.number);
    return (piece_key){__builtin_bswap32(key.stream), __builtin_bswap64(key.number)};
}

size_t piece_trim(const uint8_t *bytes, size_t size) {
    for (uint64_t word = 0; size >= sizeof word; size -= sizeof word) {
        memcpy(&word, bytes + size - sizeof word, sizeof word);
        if (word != 0) {
            break;
        }
    }
    while (size > 0 && bytes[size - 1] == 0) {
        size--;
    }
    return size;
}

uint64_t piece_checksum(uint64_t identity, piece_key key, const uint8_t *bytes, size_t size) {
    /* The head holds the store's identity, so its own checksum cannot depend on that. */
    const uint64_t seed = key.stream == STREAM_HEAD ? 0 : identity;
    return XXH3_64bits_withSeed(
        bytes, size, XXH3_64bits_withSeed(piece_encode_key(key).bytes, STORE_KEY_BYTES, seed));
}

pawl_status piece_unwrap(const char *path, uint64_t identity, piece_key key, const uint8_t *value,
                         size_t value_bytes, uint8_t *bytes) {
    if (value_bytes > CHECKSUM_BYTES && value_bytes <= CHECKSUM_BYTES + PIECE_BYTES) {
        const size_t size = value_bytes - CHECKSUM_BYTES;
        uint64_t sum = 0;
        memcpy(&sum, value, sizeof sum);
        memcpy(bytes, value + CHECKSUM_BYTES, size);
        memset(bytes + size, 0, PIECE_BYTES - size);
        if (sum == piece_checksum(identity, key, bytes, size)) {
            return PAWL_OK;
        }
    }
    return FAIL(PAWL_CORRUPT, "%s is damaged: piece %" PRIu64 " of stream %#x fails its checksum",
                path, key.number, key.stream);
}
