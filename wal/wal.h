/* The log's writing side: bytes go in, in order, and reach the disk once they are sealed.
 *
 * One thread at a time appends. Whoever needs the disk and finds it idle writes everything sealed
 * so far, for all waiters; a background thread does so when nobody waits. After a failed write the
 * log takes nothing more. */
#ifndef PAWL_WAL_WAL_H
#define PAWL_WAL_WAL_H

#include "os/hooks.h"
#include "wal/reader.h"

typedef struct wal wal;

/* A point in the appended bytes, with the caller's two counters there. */
typedef struct wal_point {
    uint64_t bytes;
    uint64_t sequence;
    uint64_t ticks;
} wal_point;

typedef struct wal_settings {
    pawl_log_backend backend;
    int64_t group_interval_ns;
    uint64_t file_limit_bytes;
    uint64_t unsealed_limit_bytes;
    /* Called with no lock held when more is durable; `starved` if the log waits for wal_release. */
    void (*on_progress)(void *user, uint64_t position, bool starved);
    void *user;
    notifier notices;
} wal_settings;

typedef enum wal_urgency {
    WAL_UNSEALED, /* stays in memory until a seal follows */
    WAL_LAZY,     /* a seal, written when someone asks or enough has gathered */
    WAL_SOON,     /* a seal, written within the group interval */
    WAL_NOW       /* a seal, which the background thread writes at once */
} wal_urgency;

typedef struct wal_stats {
    wal_point durable;
    wal_point sealed;
    wal_cursor cursor; /* at the durable position */
    uint64_t written_bytes;
    uint64_t syncs;
    uint64_t file_bytes;
    uint64_t buffer_bytes;
    int64_t waiting_since_ns; /* no sealed byte that is not durable is older */
    pawl_log_backend backend;
    bool direct;
} wal_stats;

/* Continues the log where `reader` found its end, and erases the torn tail. */
pawl_status wal_open(const wal_reader *reader, const wal_settings *settings, uint64_t ticks,
                     wal **log);
/* A log for a read-only database, in which nothing is ever sealed. */
pawl_status wal_open_idle(const wal_reader *reader, uint64_t ticks, wal **log);
/* Stops the background thread. Writes nothing. */
void wal_stop(wal *log);
void wal_close(wal *log);

/* Room for up to `size` bytes, which wal_append then adds. */
pawl_status wal_reserve(wal *log, size_t size, bool sealing, uint8_t **space);
wal_point wal_append(wal *log, size_t size, uint64_t sequence, uint64_t ticks, wal_urgency urgency);

/* For the appender. */
uint64_t wal_appended_bytes(const wal *log);

/* Waits while too many sealed bytes are not yet written. Call it with no lock held. */
void wal_wait_for_room(wal *log);

/* Waits until every part of `point` is durable. PAWL_OUTCOME_UNKNOWN if the log failed first. */
pawl_status wal_wait(wal *log, wal_point point, int64_t deadline_ns);

/* Does one round of the background thread's work, where there is no such thread. */
void wal_pump(wal *log);

/* Frees the extents before `position`, and those before `reserve` only when none else is left. */
void wal_release(wal *log, uint64_t position, uint64_t reserve);

/* Grows the file by a zeroed extent if the log is about to need one. For a background thread. */
void wal_prepare_extent(wal *log);

/* A reader that may run beside the writer, up to the durable position. */
pawl_status wal_follow(wal *log, const wal_cursor *from, wal_reader *reader);

/* Stops the log for good, with the calling thread's message as the cause. */
void wal_fail(wal *log, pawl_status status);
/* PAWL_IO once it has stopped. */
pawl_status wal_health(wal *log);

pawl_status wal_event(wal *log, os_file *event);
/* Raises the caller's event too, or with OS_NO_FILE no longer. */
void wal_share_progress(wal *log, os_file event);
wal_stats wal_get_stats(wal *log);

#endif
