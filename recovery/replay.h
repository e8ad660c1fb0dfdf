/* Applies a span of the log. Recovery and checkpoints differ only in the sink. */
#ifndef PAWL_RECOVERY_REPLAY_H
#define PAWL_RECOVERY_REPLAY_H

#include "recovery/store.h"

pawl_status replay_span(const uint8_t *span, size_t size, stream_sink *sink, void *user);

#endif
