/* Appends frames of the input's records to a sound log, with the right checksums unless the input
 * breaks them, and opens the database. */
#include "db/storage/marks.h"
#include "fuzz/extras.h"
#include "fuzz/files.h"
#include "wal/codec.h"

enum { EXTENTS = 5, MAX_PAYLOAD_BYTES = 3 * OS_SECTOR_BYTES, UNITS = 4 };

typedef struct forgery {
    wal_file log;
    file_image image;
    wal_cursor cursor;
    uint64_t span_start;
    uint64_t command_bytes;
    bool is_damaged; /* in more than its records */
    size_t pending_bytes;
    uint8_t pending[MAX_PAYLOAD_BYTES];
    codec_chain chains[UNITS];
    uint32_t chain_memory[UNITS][2][CODEC_UNIT_WORDS];
} forgery;

static void add_records(input *from, forgery *forged) {
    stream_change changes[MAX_CHANGES];
    const size_t count = take_changes(from, &forged->command_bytes, changes);
    for (size_t i = 0; i < count; i++) {
        const size_t bytes = sizeof(record_header) + changes[i].header.bytes;
        if (forged->pending_bytes + bytes <= MAX_PAYLOAD_BYTES) {
            memcpy(forged->pending + forged->pending_bytes, &changes[i], bytes);
            forged->pending_bytes += bytes;
        }
    }
}

static void add_record(forgery *forged, record_header header, const uint8_t *body) {
    const size_t size = header.bytes & ~RECORD_FORM_MASK;
    if (forged->pending_bytes + sizeof header + size <= MAX_PAYLOAD_BYTES) {
        memcpy(forged->pending + forged->pending_bytes, &header, sizeof header);
        memcpy(forged->pending + forged->pending_bytes + sizeof header, body, size);
        forged->pending_bytes += sizeof header + size;
    }
}

/* Codes a unit's next version. The chain moves on even if the input makes the record a lone one. */
static size_t take_version(input *from, codec_chain *chain, uint8_t *body) {
    static codec_scratch scratch;
    static uint32_t unit[CODEC_UNIT_WORDS];
    const uint32_t words = chain->words > 0 && !take_rarely(from, 4)
                               ? chain->words
                               : 1 + (uint32_t)(take_number(from) % CODEC_UNIT_WORDS);
    const uint32_t drift = take_below(from, 4);
    for (uint32_t i = 0; i < words; i++) {
        unit[i] = (i < chain->words ? chain->values[i] : 0) + drift;
    }
    for (uint32_t changes = take_below(from, 8); changes > 0; changes--) {
        const uint32_t word = take_below(from, words);
        unit[word] = (uint32_t)take_number(from);
    }
    chain->words = chain->words > words ? 0 : chain->words;
    const size_t size = codec_encode(chain, unit, words, &scratch, body);
    body[offsetof(codec_header, flags)] |= take_rarely(from, 8) ? CODEC_LONE : 0;
    return size;
}

static size_t take_parts(input *from, uint8_t *body) {
    size_t size = 0;
    uint32_t end = 0;
    for (uint32_t parts = take_below(from, 6); parts > 0; parts--) {
        part_header part = {.offset = (uint16_t)(end + take_number(from))};
        part.bytes = (uint16_t)(1 + take_below(from, 16));
        memcpy(body + size, &part, sizeof part);
        take_bytes(from, body + size + sizeof part, part.bytes);
        size += sizeof part + part.bytes;
        end = (uint32_t)part.offset + part.bytes;
    }
    return size;
}

/* What the log's coder writes: coded units, their parts, and restart marks. */
static void add_coded_records(input *from, forgery *forged) {
    static uint8_t body[CODEC_MAX_BYTES];
    for (uint32_t count = 1 + take_below(from, 8); count > 0; count--) {
        const uint32_t choice = take_below(from, 8);
        const uint32_t unit = take_below(from, UNITS);
        record_header header = {.stream = unit / 2 << 8, .offset = unit % 2 * 64};
        if (choice == 7) {
            header = (record_header){.stream = MARK_RESTART};
            for (uint32_t i = take_rarely(from, 8); i < UNITS; i++) {
                forged->chains[i].words = 0;
            }
        } else if (choice == 6) {
            header.bytes = RECORD_OF_PARTS | (uint32_t)take_parts(from, body);
        } else {
            header.bytes = RECORD_CODED | (uint32_t)take_version(from, &forged->chains[unit], body);
        }
        add_record(forged, header, body);
    }
}

/* Zeroes are empty records, and take a frame over several sectors. */
static void add_filler(input *from, forgery *forged) {
    const size_t bytes = take_below(from, 256) * 2 * sizeof(record_header);
    if (forged->pending_bytes + bytes <= MAX_PAYLOAD_BYTES) {
        memset(forged->pending + forged->pending_bytes, 0, bytes);
        forged->pending_bytes += bytes;
    }
}

/* A frame that is not sealed may end within a record. */
static void add_frame(input *from, forgery *forged, bool seals) {
    wal_cursor *cursor = &forged->cursor;
    const uint64_t rest = wal_segment_rest(&forged->log, cursor->position);
    const size_t wanted = seals ? forged->pending_bytes : take_below(from, 256);
    const size_t bytes =
        min_u64(min_u64(wanted, forged->pending_bytes), rest - sizeof(wal_frame_header));
    const bool is_sealed = seals && bytes == forged->pending_bytes;
    const wal_frame_header sound = {
        .magic = WAL_FRAME_MAGIC,
        .flags = is_sealed ? WAL_SEALED : 0,
        .payload_bytes = (uint32_t)bytes,
        .next_extent = (uint32_t)(cursor->extent + (wal_frame_bytes(bytes) == rest)),
        .position = cursor->position,
        .durable = forged->span_start,
        .sequence = cursor->sequence + 1,
        .nonce = 1,
        .payload_checksum = wal_payload_checksum(forged->pending, bytes, cursor->chain)};
    if (sound.next_extent >= EXTENTS) {
        return;
    }
    wal_frame_header header = sound;
    while (take_rarely(from, 8)) {
        take_damage(from, &header, sizeof header);
        forged->is_damaged = true;
    }
    header.checksum = wal_header_checksum(&forged->log, &header);
    uint8_t *frame = forged->image.bytes + wal_cursor_offset(&forged->log, cursor);
    memcpy(frame, &header, sizeof header);
    memcpy(frame + sizeof header, forged->pending, bytes);
    if (take_rarely(from, 16)) {
        take_damage(from, frame, sizeof header + bytes);
        forged->is_damaged = true;
    }
    forged->pending_bytes -= bytes;
    memmove(forged->pending, forged->pending + bytes, forged->pending_bytes);
    wal_cursor_advance(cursor, &sound);
    cursor->chain = header.checksum;
    forged->span_start = is_sealed ? cursor->position : forged->span_start;
}

static void damage_file(input *from, forgery *forged) {
    file_image *image = &forged->image;
    forged->is_damaged = true;
    if (take_rarely(from, 2)) {
        image->size -= min_u64(take_below(from, 256) * 512, image->size);
        return;
    }
    take_damage(from, image->bytes, sizeof(wal_file_header));
    if (take_rarely(from, 2)) {
        /* The same function: XXH3 of what comes before the checksum. */
        const size_t size = offsetof(wal_file_header, checksum);
        const uint64_t checksum = wal_payload_checksum(image->bytes, size, 0);
        memcpy(image->bytes + size, &checksum, sizeof checksum);
    }
}

void fuzz_one(input *from) {
    extras_choose(from);
    const sound_files *sound = get_sound_files(4);
    const wal_cursor start = sound->head.replay_from;
    static forgery forged;
    forged.log = (wal_file){.identity = sound->head.identity, .segment_bytes = SEGMENT_BYTES};
    forged.image.size = wal_extent_offset(&forged.log, EXTENTS);
    memcpy(forged.image.bytes, sound->log.bytes, forged.image.size);
    forged.cursor = start;
    forged.span_start = start.position;
    forged.command_bytes = forged.pending_bytes = 0;
    forged.is_damaged = false;
    for (uint32_t i = 0; i < UNITS; i++) {
        forged.chains[i] = (codec_chain){0, forged.chain_memory[i][0], forged.chain_memory[i][1]};
    }

    const bool crashes = take_rarely(from, 2);
    while (from->left > 0) {
        const uint32_t choice = take_below(from, 16);
        if (choice < 9) {
            add_records(from, &forged);
        } else if (choice < 13) {
            add_frame(from, &forged, choice < 12);
        } else if (choice == 13) {
            add_filler(from, &forged);
        } else if (choice == 14 && forged.pending_bytes > 0) {
            take_damage(from, forged.pending, max_u64(forged.pending_bytes, sizeof(uint64_t)));
        } else if (choice == 14) {
            add_coded_records(from, &forged);
        } else {
            damage_file(from, &forged);
        }
    }
    if (forged.pending_bytes > 0) {
        add_frame(from, &forged, true);
    }
    write_scratch_file(LOG_FILE, forged.image.bytes, forged.image.size);
    write_scratch_file(STORE_FILE, sound->store.bytes, sound->store.size);

    pawl_db *db = open_or_refuse();
    if (db == NULL) {
        /* A torn tail is no error. */
        CHECK(forged.is_damaged || forged.span_start > start.position);
        return;
    }
    pawl_recovery recovery;
    CHECK_OK(pawl_db_recovery(db, &recovery));
    CHECK(forged.is_damaged ||
          (recovery.replayed_bytes == forged.span_start - start.position &&
           recovery.discarded_bytes == forged.cursor.position - forged.span_start));
    CHECK(recovery.replayed_bytes > 0 || world_hash(db) == sound->hash);
    check_usable(db, crashes);
}
