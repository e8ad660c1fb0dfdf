/* The edits of wire.h, which bring the contents of an unbounded field up to date. */
#ifndef PAWL_NET_EDITS_H
#define PAWL_NET_EDITS_H

#include "fields.h"
#include "rows.h"

/* Reads past an edit that leads to `size` bytes, and checks it. It may keep `old_size` at most. */
pawl_status edit_check(reader *from, const pawl_field *field, size_t old_size, uint64_t size);

/* Reads a checked edit into contents that have room for `size` bytes and a zero. Returns whether it
 * changed them. */
bool edit_apply(reader *from, const pawl_field *field, size_t size, held_contents *held);

#endif
