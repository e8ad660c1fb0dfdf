/* The writing side of the log. Bytes are appended in order, and may reach the disk once they are
 * sealed, that is, once they are known to end at a state that recovery may stop at.
 *
 * One thread at a time appends; it is called the appender, and the caller provides that exclusion.
 * A thread that needs bytes on disk, and finds no write in progress, writes everything sealed so
 * far on behalf of all waiters. A background thread does so when nobody waits. After a failed write
 * the log accepts nothing more.
 *
 * The functions take the log's own mutex as they need it. Any thread may call them, unless a
 * comment says otherwise. */
#ifndef PAWL_WAL_WAL_H
#define PAWL_WAL_WAL_H

#include "os/notify.h"
#include "wal/attachment.h"
#include "wal/reader.h"

typedef struct wal wal;

/* A point in the log: the number of bytes appended since the open, and the commit sequence number
 * and tick count that the appender gave with the last of them. */
typedef struct wal_point {
    uint64_t bytes;
    uint64_t sequence;
    uint64_t ticks;
    uint64_t attached; /* the weight of the attachments so far */
} wal_point;

typedef struct wal_settings {
    pawl_log_backend backend;
    int64_t group_interval_ns; /* see WAL_SOON */
    uint64_t file_limit_bytes; /* beyond this the log waits for a checkpoint instead of growing */
    uint64_t unsealed_limit_bytes; /* the most that may wait for a seal */
    /* Called without the log's mutex when the log has become durable up to `position`. It is also
     * called, with `starved` set, when the log cannot go on until wal_release frees an extent. */
    void (*on_progress)(void *user, uint64_t position, bool starved);
    void *user;
    notifier notices;
    wal_coder coder;
    uint64_t restart_bytes; /* of log and decoding work, after which a restart point is due */
    bool must_restart;      /* the log ends in bytes that later ones could depend on */
} wal_settings;

/* Whether an append is a seal, and if so how soon it must be written. */
typedef enum wal_urgency {
    WAL_UNSEALED, /* stays in memory until a seal follows */
    WAL_LAZY,     /* a seal, written when someone waits for it or 1 MiB has gathered */
    WAL_IDLE,     /* a seal, written within a second */
    WAL_SOON,     /* a seal, written within the group interval */
    WAL_NOW       /* a seal, which the background thread writes at once */
} wal_urgency;

typedef struct wal_stats {
    wal_point durable;
    wal_point sealed;
    wal_cursor cursor;      /* at the durable position */
    uint64_t written_bytes; /* of frames, since the open */
    uint64_t syncs;         /* the number of spans written */
    uint64_t file_bytes;
    uint64_t buffer_bytes;    /* the memory of the ring and the queue */
    int64_t waiting_since_ns; /* when the oldest byte that is not yet durable was sealed */
    pawl_log_backend backend;
    bool direct; /* writes bypass the page cache */
} wal_stats;

/* Opens the log for writing where `reader` found its end, erases the torn tail, and starts the
 * background thread. `ticks` is the tick count at that end. */
pawl_status wal_open(const wal_reader *reader, const wal_settings *settings, uint64_t ticks,
                     wal **log);
/* Opens a log for a read-only database. It reports statistics, and nothing is ever sealed in it. */
pawl_status wal_open_idle(const wal_reader *reader, uint64_t ticks, wal **log);
/* Stops the background thread, without writing what is pending. */
void wal_stop(wal *log);
/* Stops the background thread and frees the log. The file that the reader had open stays open. */
void wal_close(wal *log);

/* Sets `*space` to room for `size` bytes, for the appender to fill and pass to wal_append. Returns
 * PAWL_IO if the log has failed, and PAWL_NO_MEMORY if it cannot get the room. Unless the append
 * will be `sealing`, returns PAWL_LIMIT if too many bytes would be waiting for a seal. */
pawl_status wal_reserve(wal *log, size_t size, bool sealing, uint8_t **space);
/* Appends the first `size` bytes of the room from the last wal_reserve, and returns the point after
 * them. It neither fails nor waits for the disk. Only the appender may call it. */
wal_point wal_append(wal *log, size_t size, uint64_t sequence, uint64_t ticks, wal_urgency urgency);

/* Does the same for a seal in the middle of a tick, which is WAL_LAZY or WAL_SOON. A span ends in
 * such a seal only if somebody waits for it, its interval runs out, or the backlog is too large. */
wal_point wal_append_cut(wal *log, size_t size, uint64_t sequence, uint64_t ticks,
                         wal_urgency urgency);

/* Puts an attachment, whose `weight` is set, `offset` bytes into the next append. That is more than
 * 0. For the appender. */
void wal_attach(wal *log, wal_attachment *attachment, size_t offset);

/* Whether the attachment whose `at` this is has been sealed. For the appender. */
bool wal_has_sealed(const wal *log, uint64_t at);

/* Whether over half of `unsealed_limit_bytes` waits for a seal. */
bool wal_wants_seal(const wal *log);

/* Takes back an attachment that is not sealed. For the appender. */
void wal_detach(wal *log, wal_attachment *attachment);

/* Makes the end of the log a restart point, and returns the position of the latest one. It waits
 * for a span that is being written, unless that span itself waits for a checkpoint. */
uint64_t wal_restart(wal *log);

/* Returns the number of bytes appended since the open. Only the appender may call it. */
uint64_t wal_appended_bytes(const wal *log);

/* Waits, or writes, while over 32 MiB are sealed and not durable, unless the log has failed. The
 * caller must hold no lock. */
void wal_wait_for_room(wal *log);

/* Whether wal_wait_for_room may have to wait. It takes no lock. */
bool wal_is_congested(const wal *log);

/* Waits until the durable point has reached `point` in all three counts. Returns
 * PAWL_OUTCOME_UNKNOWN if the log fails first, and PAWL_TIMEOUT at the deadline, which may be
 * NO_DEADLINE. */
pawl_status wal_wait(wal *log, wal_point point, int64_t deadline_ns);

/* Writes one span if one is due. It stands in for the background thread where there is none. */
void wal_pump(wal *log);

/* Reports a checkpoint. Extents whose segments end before `position` may now be reused. Those that
 * end before `reserve` may be reused only once the file is at its limit. */
void wal_release(wal *log, uint64_t position, uint64_t reserve);

/* Grows the file by a zeroed extent if the log will soon need one and none is free. It waits for
 * the disk, so it is meant for a background thread. */
void wal_prepare_extent(wal *log);

/* Opens a reader at `from` that may run while the log is written. It must be kept to the durable
 * position, and closed before the log is. */
pawl_status wal_follow(wal *log, const wal_cursor *from, wal_reader *reader);

/* Returns a failure if somebody else has cut the log's file short or overwritten it. It reads up to
 * three sectors, but with `only_if_changed` none while the file's time of change stands still.
 * One thread at a time may call it. */
pawl_status wal_check_file(wal *log, bool only_if_changed);

/* Makes the log refuse all further writes, and wakes its waiters. `status` and the calling thread's
 * message are kept as the cause, unless the log had failed already. */
void wal_fail(wal *log, pawl_status status);
/* Returns PAWL_IO, with the cause in the message, if the log has failed. Takes no lock. */
pawl_status wal_health(wal *log);

/* Gives a descriptor that becomes readable whenever more is durable or the log fails. The log
 * creates it on the first call, and owns it. */
pawl_status wal_event(wal *log, os_file *event);
/* Makes the log raise `event` too at those moments. The caller owns it, and passes OS_NO_FILE to
 * withdraw it. */
void wal_share_progress(wal *log, os_file event);
wal_stats wal_get_stats(wal *log);

#endif
