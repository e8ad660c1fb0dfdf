/* Attachments: parts of the log whose bytes are made only when they are written. So the appender
 * hands over a reference, and the work falls to the thread that writes.
 *
 * Those bytes may depend on earlier ones, back to the last restart point. That is a boundary
 * between two spans from which the log can be replayed, and so one at which a checkpoint can end.
 */
#ifndef PAWL_WAL_ATTACHMENT_H
#define PAWL_WAL_ATTACHMENT_H

#include "os/base/os.h"

typedef struct wal_attachment {
    struct wal_attachment *next;
    struct wal_attachment *previous; /* only while it is not sealed */
    uint64_t at;                     /* it comes after so many appended bytes */
    uint64_t weight;                 /* the most bytes that it can become */
} wal_attachment;

/* Turns attachments into bytes. One thread at a time calls it, with no lock held. It cannot fail,
 * and the bytes that it gives are valid until its next call. */
typedef struct wal_coder {
    void *context;
    /* Gives the attachment's next bytes, and returns their number. 0 means that it has no more. */
    size_t (*code)(void *context, wal_attachment *attachment, const uint8_t **bytes);
    /* Takes an attachment back, which `was_written` or never will be. */
    void (*release)(void *context, wal_attachment *attachment, bool was_written);
    /* Forgets all earlier bytes, and gives those that tell a reader so. */
    size_t (*restart)(void *context, const uint8_t **bytes);
    /* What decoding all that was coded since the last restart point costs, in bytes of plain log. 0
     * if nothing later can depend on it. */
    uint64_t (*work)(void *context);
} wal_coder;

#endif
