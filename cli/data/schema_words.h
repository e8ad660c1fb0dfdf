/* What the files behind schema_form.h share: the form's words, and the readers of its parts. */
#ifndef CLI_DATA_SCHEMA_WORDS_H
#define CLI_DATA_SCHEMA_WORDS_H

#include "cli/data/schema_form.h"

static const char *const mode_words[] = {[PAWL_VERSIONED] = "versioned",
                                         [PAWL_SINGLE_VERSION] = "single_version",
                                         [PAWL_TRANSIENT] = "transient",
                                         [PAWL_COMMIT_ONLY] = "commit_only"};
static const char *const index_words[] = {[PAWL_INDEXED] = "range", [PAWL_UNIQUE] = "unique"};

typedef struct {
    Layout *layout;
    const Documents *documents;
} SchemaReader;

/* Sets `choice` to the index of the node's word in `words`. For this and the next two, a null node
 * leaves the result unchanged. */
pawl_status schema_read_word(const SchemaReader *reader, const Node *node, const char *const *words,
                             size_t word_count, uint32_t *choice);
pawl_status schema_read_switch(const SchemaReader *reader, const Node *node, bool *is_on);

/* Reads a size, a count or an offset within a component. */
pawl_status schema_read_number(const SchemaReader *reader, const Node *node, int64_t least,
                               uint32_t *number);

/* Checks and copies a name that is written at `at`. That of a field may have parts, with dots
 * between them. */
pawl_status schema_copy_name(const SchemaReader *reader, const char *text, const char *at,
                             bool is_field, const char **name);
pawl_status schema_read_name(const SchemaReader *reader, const Node *node, bool is_field,
                             const char **name);

/* Checks an array of names, or of objects with names, and makes room for its elements. */
pawl_status schema_begin_list(const SchemaReader *reader, const Node *list, size_t least,
                              size_t most, size_t element_bytes, void **elements);

/* Reads the "fields" and the "size" of a component or a struct. Either node may be null. Every
 * field then lies within that size. */
pawl_status schema_read_struct(const SchemaReader *reader, const Node *fields, const Node *size,
                               pawl_storage storage, uint32_t depth, pawl_shape *shape);

/* The offset of a field, and the size of a struct, as a C compiler chooses them. */
uint32_t natural_offset(const pawl_field *fields, size_t number);
uint32_t natural_size(const pawl_field *fields, size_t count);

#endif
