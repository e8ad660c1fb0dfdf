/* Statuses, error messages, ids and handles. Any thread may call these functions. */
#ifndef PAWL_BASE_H
#define PAWL_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PAWL_VERSION "0.2.0"

#ifdef __cplusplus
#define PAWL_API extern "C" __attribute__((visibility("default")))
#else
#define PAWL_API __attribute__((visibility("default")))
#endif

/* Marks the calls whose overlooked failure could lose or duplicate gold, items and the like. */
#define PAWL_CHECKED_ __attribute__((warn_unused_result))

/* The number of elements of an array. */
#define PAWL_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Returns from the calling function with the status of `call`, unless that is PAWL_OK. */
#define PAWL_TRY(call)                          \
    do {                                        \
        const pawl_status pawl_tried_ = (call); \
        if (pawl_tried_ != PAWL_OK) {           \
            return pawl_tried_;                 \
        }                                       \
    } while (0)

typedef enum pawl_status {
    PAWL_OK = 0,
    PAWL_NOT_FOUND = 1,        /* no such entity, key or database */
    PAWL_DISABLED = 2,         /* the entity's component is disabled */
    PAWL_CONFLICT = 3,         /* another commit came first; run the transaction again */
    PAWL_DUPLICATE = 4,        /* a unique index already holds the key */
    PAWL_EXPIRED = 5,          /* the transaction kept too many old versions, and was ended */
    PAWL_INVALID = 6,          /* a bad argument, name, size or value */
    PAWL_MISUSE = 7,           /* the wrong thread, or the wrong moment */
    PAWL_DENIED = 8,           /* access that the system did not declare */
    PAWL_LIMIT = 9,            /* a stated limit was reached */
    PAWL_NO_MEMORY = 10,       /* an allocation failed */
    PAWL_IO = 11,              /* a file operation failed; if a write did, reopen to write again */
    PAWL_OUTCOME_UNKNOWN = 12, /* a write or sync failed: the commit may or may not survive */
    PAWL_CORRUPT = 13,         /* a file is damaged */
    PAWL_LOCKED = 14,          /* another writer has the database open */
    PAWL_FOREIGN = 15,         /* the folder holds something else, or a newer format */
    PAWL_SCHEMA_MISMATCH = 16, /* the stored schema cannot become the declared one */
    PAWL_TIMEOUT = 17,         /* a wait ran out */
    PAWL_ABORTED = 18,         /* for the application's own failures; see pawl_fail */
    PAWL_SYSTEM_FAILED = 19    /* a system failed; the message says which and why */
} pawl_status;

/* An entity's id: below 2^63, and zero is null. It stays the same across restarts, and is never
 * given to a second entity. */
typedef struct pawl_entity {
    uint64_t id;
} pawl_entity;

/* A transaction sequence number (TSN): a commit's position in the order of all commits. */
typedef struct pawl_tsn {
    uint64_t number;
} pawl_tsn;

/* An open database (db.h), and a transaction on one (txn.h). */
typedef struct pawl_db pawl_db;
typedef struct pawl_txn pawl_txn;

/* The message of the calling thread's last failure, with its object, cause and remedy. Pawl owns
 * the text, which is valid until that thread's next failure. */
PAWL_API const char *pawl_last_error(void);

/* Sets the calling thread's message as printf would, and returns `status`. A callback uses it to
 * report a failure. An argument may be pawl_last_error(). */
PAWL_API pawl_status pawl_fail(pawl_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Nanoseconds since 1970, by the clock that pawl_context.wall_ns and wall-time timers use. */
PAWL_API int64_t pawl_wall_ns(void);

/* The name of a status, as a static string such as "conflict". */
PAWL_API const char *pawl_status_name(pawl_status status);

/* The PAWL_VERSION that the library was built with, as a static string. */
PAWL_API const char *pawl_version(void);

#endif
