/* A mirror's parts, and applying a frame to them. */
#ifndef PAWL_NET_FRAME_H
#define PAWL_NET_FRAME_H

#include "welcome.h"

struct pawl_mirror {
    pawl_mirror_state state;
    welcome described;
    uint64_t limit_bytes;
    uint64_t attempts; /* counts the frames tried, including those that failed */

    buffer steps;       /* of the last frame, each of which starts with its pawl_update */
    buffer replies;     /* of pawl_reply */
    buffer reply_bytes; /* that those point into */

    pawl_outgoing outgoing;
    buffer outgoing_bytes;
    uint64_t sequence;
};

/* Applies a frame completely, or changes nothing. Call frame_clear_lists first. */
pawl_status frame_apply(pawl_mirror *mirror, reader *from);
void frame_clear_lists(pawl_mirror *mirror);

/* A reply's `bytes` are followed by the contents of its unbounded fields, each aligned and followed
 * by a zero. Returns where those of its first `field_count` fields end. */
size_t reply_bytes_before(const pawl_reply *reply, size_t field_count);

#endif
