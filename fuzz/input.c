#include "fuzz/input.h"

#include "os/base/memory.h"

#include <string.h>

void take_bytes(input *from, void *bytes, size_t size) {
    const size_t given = min_u64(size, from->left);
    memset(bytes, 0, size);
    if (given > 0) {
        memcpy(bytes, from->at, given);
        from->at += given;
        from->left -= given;
    }
}

uint32_t take_below(input *from, size_t bound) {
    uint16_t choice = 0;
    take_bytes(from, &choice, bound > 256 ? 2 : 1);
    return (uint32_t)(choice % bound);
}

bool take_rarely(input *from, uint32_t odds) {
    return take_below(from, odds) == odds - 1;
}

uint64_t take_number(input *from) {
    uint64_t number = take_below(from, 256);
    if (number < 160) {
        return number;
    }
    if (number < 224) {
        return (UINT64_C(1) << (number - 160)) + take_below(from, 5) - 2;
    }
    if (number < 240) {
        return number - 240;
    }
    const size_t size = number % 8 + 1;
    number = 0;
    take_bytes(from, &number, size);
    return number;
}

void take_damage(input *from, void *bytes, size_t size) {
    const uint32_t kind = take_below(from, 12);
    const size_t width = (size_t)1 << kind % 4;
    uint8_t *at = (uint8_t *)bytes + take_below(from, size / width) * width;
    uint64_t old = 0;
    memcpy(&old, at, width);
    const uint64_t number = take_number(from);
    const uint64_t results[] = {number, old + number, old ^ number};
    memcpy(at, &results[kind / 4], width);
}
