/* The agenda as it is stored: a journal in STREAM_AGENDA, whose size is REGISTER_AGENDA_BYTES. A
 * seal appends what has changed, or starts the journal afresh once most of it is out of date. So
 * events that are consumed before the next seal never reach the disk.
 *
 * An entry is a u8 kind and then, unaligned, with each name ending in a zero byte:
 *
 *     1 schedule   u32 count, and each system's name; all turns are then pending
 *     2 turn       u32 system, u64 word, u64 fired, u64 key, u64 id; see turn_record.h
 *     3 queue      name, type, u32 event size, u8 whether it is set aside, u32 count,
 *                  and each consumer's name
 *     4 events     u32 queue, u64 the first's number, u32 count, and the events
 *     5 consumer   u32 queue, u32 consumer, u64 position, u32 failures
 *     6 note       u32 slot, u8 note_kind, and six u64; a new slot is the one after the last
 *
 * Systems, queues and consumers are numbered in the order in which they are listed. Events that do
 * not follow on from a queue's last replace all that it has, and its consumers move up to them. */
#ifndef PAWL_DB_STORAGE_JOURNAL_H
#define PAWL_DB_STORAGE_JOURNAL_H

#include "db/storage/agenda.h"
#include "db/storage/records.h"

/* Returns the most bytes that journal_put_records will write. `with_turns` says that the seal is
 * in a tick that is running or cut. The caller of these two holds the commit lock, if the agenda
 * is a database's. */
size_t journal_prepare(db_agenda *agenda, bool with_turns);

/* Writes records for what the journal lacks, updates `journal_bytes`, and returns their end. */
uint8_t *journal_put_records(db_agenda *agenda, bool with_turns, uint8_t *at);

/* Appends a whole journal of the agenda to `bytes`, and changes nothing. */
pawl_status journal_encode(const db_agenda *agenda, byte_buffer *bytes);

/* Fills an empty agenda from bytes that cannot be trusted. The caller releases it on failure. */
pawl_status journal_decode(db_agenda *agenda, const uint8_t *bytes, size_t size);

enum {
    JOURNAL_SCHEDULE = 1,
    JOURNAL_TURN,
    JOURNAL_QUEUE,
    JOURNAL_EVENTS,
    JOURNAL_CONSUMER,
    JOURNAL_NOTE
};

#endif
