/* Marks: records that change no stream, and say what happened at their position in the log. A mark
 * is a plain record whose `stream` is its kind, and whose `offset` is the last TSN so far. Replay
 * passes over kinds that it does not know, and over bytes after those below.
 *
 *     MARK_COMMIT    before a commit's records, with its own TSN: the wall time as an i64, an
 *                    author_kind as a u8, and then the author's name, without a terminator
 *     MARK_TICK      after a tick's records: the wall time, the ticks done, and the game time,
 *                    8 bytes each
 *     MARK_SEAL      at a seal that was asked to be durable: the wall time, and a u8 that is 1
 *                    in mid-tick
 *     MARK_RESTART   where every chain of coded records ends; its `offset` is 0 */
#ifndef PAWL_DB_STORAGE_MARKS_H
#define PAWL_DB_STORAGE_MARKS_H

#include "db/storage/records.h"

#define MARK_COMMIT FIRST_MARK
#define MARK_TICK (FIRST_MARK + 1)
#define MARK_SEAL (FIRST_MARK + 2)
#define MARK_RESTART (FIRST_MARK + 3)

typedef enum author_kind {
    AUTHOR_APPLICATION,
    AUTHOR_SIDE, /* a side-transaction of the named system */
    AUTHOR_SYSTEM,
    AUTHOR_ENGINE
} author_kind;

/* No mark that Pawl writes is longer. */
enum { MAX_MARK_BYTES = sizeof(record_header) + sizeof(int64_t) + NAME_BYTES };

/* Each of these writes a mark, and returns its end. */

static inline uint8_t *mark_put_stamped(uint8_t *at, uint32_t kind, uint64_t tsn, int64_t wall_ns,
                                        size_t more_bytes) {
    at = record_begin(at, kind, tsn, sizeof wall_ns + more_bytes);
    memcpy(at, &wall_ns, sizeof wall_ns);
    return at + sizeof wall_ns;
}

/* `name` may be null. */
static inline uint8_t *mark_put_commit(uint8_t *at, uint64_t tsn, int64_t wall_ns,
                                       author_kind author, const char *name) {
    const size_t length = name != NULL ? strlen(name) : 0;
    ASSERT(length < NAME_BYTES);
    at = mark_put_stamped(at, MARK_COMMIT, tsn, wall_ns, 1 + length);
    *at++ = (uint8_t)author;
    for (size_t i = 0; i < length; i++) {
        *at++ = (uint8_t)name[i];
    }
    return at;
}

static inline uint8_t *mark_put_tick(uint8_t *at, uint64_t tsn, int64_t wall_ns, uint64_t ticks,
                                     uint64_t time_ns) {
    const uint64_t clocks[] = {ticks, time_ns};
    at = mark_put_stamped(at, MARK_TICK, tsn, wall_ns, sizeof clocks);
    memcpy(at, clocks, sizeof clocks);
    return at + sizeof clocks;
}

static inline uint8_t *mark_put_seal(uint8_t *at, uint64_t tsn, int64_t wall_ns, bool is_mid_tick) {
    at = mark_put_stamped(at, MARK_SEAL, tsn, wall_ns, 1);
    *at = is_mid_tick;
    return at + 1;
}

#endif
