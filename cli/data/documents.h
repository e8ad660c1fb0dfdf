/* Streams JSON objects: one to a line, spread over lines, or as the elements of one array. Lines
 * between them may be comments.
 *
 * Jansson parses each. It keeps neither where a value stood nor the digits of a number, so a walk
 * over the same text adds both: messages get a line and a column, and all of u64 stays exact. */
#ifndef CLI_DATA_DOCUMENTS_H
#define CLI_DATA_DOCUMENTS_H

#include "cli/data/status.h"
#include "cli/table/lines.h"

#include <jansson.h>

/* One JSON value. Nodes are stored in the order of the text, so a node's first child follows it. */
typedef struct {
    json_t *value;
    const char *key;  /* null outside an object */
    const char *name; /* where its key is written; `text` if it has no key */
    const char *text; /* where its value is written */
    size_t span;      /* how many nodes it takes, with all those inside it */
} Node;

#define FOR_EACH_CHILD(child, parent) \
    for (const Node *child = (parent) + 1; child < (parent) + (parent)->span; child += child->span)

typedef struct {
    uint64_t line;
    uint64_t column; /* in characters */
    bool after_return;
} Location;

typedef enum { LIST_POSSIBLE, LIST_NONE, LIST_OPEN, LIST_CLOSED } ListState;

typedef struct {
    LineReader *lines;
    ListState list;
    bool in_comment;
    Location start; /* of the current object */
    Location next;
    char *text;
    size_t length;
    size_t text_capacity;
    json_t *root;
    Node *nodes;
    size_t node_count;
    size_t node_capacity;
} Documents;

/* Whether the file starts as JSON does. */
bool documents_detect(LineReader *lines);

/* Starts reading, and takes ownership of `lines`. */
Documents documents_begin(LineReader *lines);
void documents_end(Documents *documents);

/* Reads the next object, or gives null at the end of the file. Its nodes are valid until the next
 * call. */
pawl_status documents_next(Documents *documents, const Node **object);

/* Starts `documents` on one JSON value in a text, such as a cell, and gives its node the name
 * `key`. Messages then name no place. Call documents_end even after a failure. */
pawl_status documents_parse_text(Documents *documents, const char *key, const char *text,
                                 const Node **value);

/* Sets a message with the file, line and column of `at`: a node's `name` or `text`, or null for the
 * end of what was read. */
void documents_set_error(const Documents *documents, const char *at, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define REFUSE_AT(...) (documents_set_error(__VA_ARGS__), (pawl_status)PAWL_INVALID)

/* Finds an object's members by `keys`, of which the first `required` must be there. Any other key
 * is refused. */
pawl_status documents_members(const Documents *documents, const Node *object, const char *what,
                              const char *const *keys, size_t key_count, size_t required,
                              const Node **members);
/* Refuses a node that is not an object, an array or a string, as `type` says. */
pawl_status documents_expect(const Documents *documents, const Node *node, json_type type);
pawl_status documents_integer(const Documents *documents, const Node *node, int64_t least,
                              uint64_t most, uint64_t *value);

/* Room for a token. It is longer than any valid number, so a truncated token is always refused. */
typedef struct {
    char text[160];
} Spelling;

/* Returns a string's content. For any other node it copies the first token, as written, into
 * `room`, and returns that. */
const char *node_text(const Node *node, Spelling *room);

#endif
