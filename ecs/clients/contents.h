/* A replica's copy of the contents of one unbounded field. Comparing new contents with it gives the
 * edit of wire.h, once for all clients. */
#ifndef PAWL_ECS_CLIENTS_CONTENTS_H
#define PAWL_ECS_CLIENTS_CONTENTS_H

#include "ecs/clients/encode.h"

/* A zeroed one is empty. */
typedef struct contents_copy {
    uint8_t *bytes; /* clean, as clients get them */
    uint64_t place; /* of the handle that they were copied from */
    uint32_t size;
    uint32_t capacity;

    /* The edit that the last contents_refresh found. Its patches lie in the contents_editor. */
    uint32_t kept;
    uint32_t patch_count;
    size_t first_patch;
    size_t edit_bytes; /* of the patches, and of what follows the kept part */
} contents_copy;

typedef struct contents_patch {
    uint32_t offset;
    uint32_t size;
} contents_patch;

/* What the copies of one view share. */
typedef struct contents_editor {
    byte_buffer patches; /* of contents_patch, for this tick */
    byte_buffer cleaned;
} contents_editor;

/* Brings a copy up to date with a field of a component's value, and sets `has_changed` if that
 * changes it. */
pawl_status contents_refresh(const os_table *os, contents_editor *editor, pawl_txn *txn,
                             const schema_field *field, const uint8_t *value, contents_copy *copy,
                             bool *has_changed);

/* Leaves the copy empty. */
void contents_release(const os_table *os, contents_copy *copy);

/* Append the edit for a client that has the contents from before the last refresh, and that for one
 * which has none. */
void contents_encode_edit(const contents_editor *editor, const contents_copy *copy, encoder *out);
void contents_encode_whole(const contents_copy *copy, encoder *out);

/* The bytes of an edit besides its patches and contents. */
enum { EDIT_HEAD_BYTES = 8 };

#endif
