#include "cli/data/documents.h"

#include "cli/table/number.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OBJECT_BYTES = 256 << 20, PARSING = JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL };

#define NOT_UTF8_PROBLEM "this is not UTF-8; " ENCODING_ADVICE
#define BLANKS " \t\r\n"
#define COMMENT_STARTS "#/`" /* of a line between objects; the last is Markdown's fence */

static bool is_among(char character, const char *set) {
    return character != '\0' && strchr(set, character) != NULL;
}

static size_t skip_blanks(const Line *bytes, size_t at) {
    while (at < bytes->length && is_among(bytes->text[at], BLANKS)) {
        at++;
    }
    return at;
}

bool documents_detect(LineReader *lines) {
    const Line bytes = lines_peek(lines);
    size_t at = skip_blanks(&bytes, 0);
    while (at < bytes.length && is_among(bytes.text[at], COMMENT_STARTS)) {
        while (at < bytes.length && !is_among(bytes.text[at], "\r\n")) {
            at++;
        }
        at = skip_blanks(&bytes, at);
    }
    const bool is_list = at < bytes.length && bytes.text[at] == '[';
    at = skip_blanks(&bytes, at + is_list);
    return at < bytes.length && is_among(bytes.text[at], is_list ? "{]" : "{");
}

Documents documents_begin(LineReader *lines) {
    return (Documents){.lines = lines, .next = {.line = 1, .column = 1}};
}

void documents_end(Documents *documents) {
    if (documents->lines != NULL) {
        lines_close(documents->lines);
    }
    json_decref(documents->root);
    free(documents->text);
    free(documents->nodes);
}

static void advance(Location *location, char byte) {
    if (byte == '\r' || byte == '\n') {
        location->line += byte == '\r' || !location->after_return;
        location->column = 1;
    } else {
        location->column += ((uint8_t)byte & 0xC0) != 0x80;
    }
    location->after_return = byte == '\r';
}

void documents_set_error(const Documents *documents, const char *at, const char *format, ...) {
    Location location = at != NULL ? documents->start : documents->next;
    for (const char *byte = documents->text; at != NULL && byte < at; byte++) {
        advance(&location, *byte);
    }
    char cause[2 * CAUSE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (documents->lines == NULL) {
        (void)pawl_fail(PAWL_INVALID, "%s", cause);
        return;
    }
    (void)pawl_fail(PAWL_INVALID, "%s: line %" PRIu64 ", column %" PRIu64 ": %s%s",
                    lines_name(documents->lines), location.line, location.column, cause,
                    lines_advice(documents->lines));
}

/* Finding the next object */

/* Whether the byte may stand between objects. Joined files leave byte-order marks there. */
static bool take_separator(Documents *documents, char byte) {
    if (documents->in_comment || (documents->next.column == 1 && is_among(byte, COMMENT_STARTS))) {
        documents->in_comment = !is_among(byte, "\r\n");
    } else if (byte == '[' && documents->list == LIST_POSSIBLE) {
        documents->list = LIST_OPEN;
    } else if (byte == ']' && documents->list == LIST_OPEN) {
        documents->list = LIST_CLOSED;
    } else {
        return is_among(byte, BLANKS ",\x1A\uFEFF");
    }
    return true;
}

static pawl_status seek_object(Documents *documents, bool *found) {
    Line bytes = lines_peek(documents->lines);
    for (; bytes.length > 0 && take_separator(documents, bytes.text[0]);
         bytes = lines_peek(documents->lines)) {
        advance(&documents->next, bytes.text[0]);
        lines_skip(documents->lines, 1);
    }
    *found = bytes.length > 0;
    if (bytes.problem != NULL) {
        return REFUSE_AT(documents, NULL, "%s", bytes.problem);
    }
    if (!*found) {
        return documents->list == LIST_OPEN
                   ? REFUSE_AT(documents, NULL, "the file ends before its array does")
                   : PAWL_OK;
    }
    if (documents->list == LIST_CLOSED) {
        return REFUSE_AT(documents, NULL, "more follows the end of the array");
    }
    documents->list = documents->list == LIST_OPEN ? LIST_OPEN : LIST_NONE;
    if (bytes.text[0] == '\0') {
        return REFUSE_AT(documents, NULL, ZERO_BYTE_PROBLEM);
    }
    return bytes.text[0] == '{'
               ? PAWL_OK
               : REFUSE_AT(documents, NULL, "expected a JSON object, which starts with '{'");
}

typedef struct {
    size_t depth;
    bool in_string;
    bool escaped;
} Nesting;

/* Whether the byte ends the object. A line end inside a string does too, so that the parser reports
 * the string on its own line. */
static bool ends_object(Nesting *nesting, char byte) {
    if (nesting->in_string) {
        nesting->in_string = nesting->escaped || byte != '"';
        nesting->escaped = !nesting->escaped && byte == '\\';
        return byte == '\n' || byte == '\r';
    }
    nesting->in_string = byte == '"';
    nesting->depth += byte == '{';
    return byte == '}' && --nesting->depth == 0;
}

static pawl_status gather_object(Documents *documents) {
    Nesting nesting = {0};
    documents->start = documents->next;
    documents->length = 0;
    for (bool ended = false; !ended && documents->length < MAX_OBJECT_BYTES;) {
        const Line bytes = lines_peek(documents->lines);
        if (bytes.problem != NULL) {
            return REFUSE_AT(documents, NULL, "%s", bytes.problem);
        }
        size_t count = 0;
        for (ended = bytes.length == 0; !ended && count < bytes.length; count++) {
            ended = ends_object(&nesting, bytes.text[count]);
            advance(&documents->next, bytes.text[count]);
        }
        char *text = reserve_elements(documents->text, &documents->text_capacity,
                                      documents->length + count + 1, 1);
        if (text == NULL) {
            return OUT_OF_MEMORY();
        }
        memcpy(text + documents->length, bytes.text, count);
        documents->text = text;
        documents->length += count;
        text[documents->length] = '\0';
        lines_skip(documents->lines, count);
    }
    return PAWL_OK;
}

/* Finding where each value is written. The text is valid, and Jansson keeps the order of keys. */

static size_t token_length(const char *text) {
    if (*text != '"') {
        return is_among(*text, "{[") ? 1 : strcspn(text, BLANKS ",]}");
    }
    size_t length = 1;
    while (text[length] != '"') {
        length += text[length] == '\\' ? 2 : 1;
    }
    return length + 1;
}

static const char *take_token(const char **at) {
    const char *token = *at + strspn(*at, BLANKS ",:]}");
    *at = token + token_length(token);
    return token;
}

static pawl_status add_nodes(Documents *documents, json_t *value, const char *key,
                             const char **at) {
    const size_t number = documents->node_count;
    Node *nodes =
        reserve_elements(documents->nodes, &documents->node_capacity, number + 1, sizeof *nodes);
    if (nodes == NULL) {
        return OUT_OF_MEMORY();
    }
    const char *name = take_token(at);
    nodes[number] = (Node){value, key, name, key != NULL ? take_token(at) : name, 1};
    documents->nodes = nodes;
    documents->node_count++;
    for (void *member = json_object_iter(value); member != NULL;
         member = json_object_iter_next(value, member)) {
        PAWL_TRY(
            add_nodes(documents, json_object_iter_value(member), json_object_iter_key(member), at));
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        PAWL_TRY(add_nodes(documents, json_array_get(value, i), NULL, at));
    }
    documents->nodes[number].span = documents->node_count - number;
    return PAWL_OK;
}

/* Python and SQLite write NaN and infinities, which Jansson refuses. This parses a copy in which
 * they are zeroes. No value changes, since numbers are read from the original text. */
static pawl_status parse_around_infinities(Documents *documents, json_error_t *error) {
    static const char *const words[] = {"NaN", "Infinity", "9e999"};
    char *copy = strdup(documents->text);
    if (copy == NULL) {
        return OUT_OF_MEMORY();
    }
    Nesting nesting = {0};
    for (char *at = copy; *at != '\0' && !ends_object(&nesting, *at); at++) {
        for (size_t i = 0; !nesting.in_string && i < PAWL_COUNT(words); i++) {
            if (strncmp(at, words[i], strlen(words[i])) == 0) {
                memset(at, ' ', strlen(words[i]));
                *at = '0';
            }
        }
    }
    documents->root = json_loads(copy, PARSING, error);
    free(copy);
    return PAWL_OK;
}

static pawl_status explain_syntax(const Documents *documents, const json_error_t *error) {
    const char *at = documents->text + (error->position > 0 ? error->position - 1 : 0);
    switch (json_error_code(error)) {
    case json_error_premature_end_of_input:
        return REFUSE_AT(documents, documents->text, "%s",
                         documents->length < MAX_OBJECT_BYTES
                             ? "the file ends inside this object: it is cut short, or lacks a '}'"
                             : "the object is larger than 256 MiB");
    case json_error_invalid_utf8:
        return REFUSE_AT(documents, at + 1, NOT_UTF8_PROBLEM);
    case json_error_null_character:
        return REFUSE_AT(documents, at, "text cannot hold \\u0000");
    default:
        return REFUSE_AT(documents, at, "this is not valid JSON: %s", error->text);
    }
}

static pawl_status parse(Documents *documents, const Node **object) {
    /* Jansson passes over a zero byte after a number, which would end the walk early. */
    const char *zero = memchr(documents->text, '\0', documents->length);
    if (zero != NULL) {
        return REFUSE_AT(documents, zero, ZERO_BYTE_PROBLEM);
    }
    json_error_t error;
    json_decref(documents->root);
    documents->root = json_loadb(documents->text, documents->length, PARSING, &error);
    if (documents->root == NULL) {
        PAWL_TRY(parse_around_infinities(documents, &error));
    }
    if (documents->root == NULL) {
        return explain_syntax(documents, &error);
    }
    const char *at = documents->text;
    documents->node_count = 0;
    PAWL_TRY(add_nodes(documents, documents->root, NULL, &at));
    *object = documents->nodes;
    return PAWL_OK;
}

pawl_status documents_next(Documents *documents, const Node **object) {
    *object = NULL;
    bool found = false;
    PAWL_TRY(seek_object(documents, &found));
    if (!found) {
        return PAWL_OK;
    }
    PAWL_TRY(gather_object(documents));
    return parse(documents, object);
}

pawl_status documents_parse_text(Documents *documents, const char *key, const char *text,
                                 const Node **value) {
    *documents = documents_begin(NULL);
    const int length = asprintf(&documents->text, "{\"%s\":%s}", key, text);
    if (length < 0) {
        documents->text = NULL;
        return OUT_OF_MEMORY();
    }
    documents->length = (size_t)length;
    const Node *object = NULL;
    const pawl_status status = parse(documents, &object);
    if (status == PAWL_NO_MEMORY) {
        return status;
    }
    if (status != PAWL_OK || json_object_size(object->value) != 1) {
        return FAILURE(PAWL_INVALID, "it is not valid JSON");
    }
    *value = object + 1;
    return PAWL_OK;
}

/* Reading the nodes */

const char *node_text(const Node *node, Spelling *room) {
    if (json_is_string(node->value)) {
        return json_string_value(node->value);
    }
    size_t length = token_length(node->text);
    length = length < sizeof room->text ? length : sizeof room->text - 1;
    memcpy(room->text, node->text, length);
    room->text[length] = '\0';
    return room->text;
}

pawl_status documents_expect(const Documents *documents, const Node *node, json_type type) {
    static const char *const kinds[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "an array", [JSON_STRING] = "a string"};
    return json_typeof(node->value) == type
               ? PAWL_OK
               : REFUSE_AT(documents, node->text, "%s must be %s",
                           node->key != NULL ? cell_excerpt(node->key).text : "this", kinds[type]);
}

pawl_status documents_integer(const Documents *documents, const Node *node, int64_t least,
                              uint64_t most, uint64_t *value) {
    Spelling room;
    Cause cause;
    const char *text = node_text(node, &room);
    const DecimalMark mark = json_is_string(node->value) ? MARK_UNKNOWN : MARK_POINT;
    return number_read_integer(text, mark, least, most, value, &cause)
               ? PAWL_OK
               : REFUSE_AT(documents, node->text, "%s: %s %s", cell_excerpt(node->key).text,
                           cell_excerpt(text).text, cause.text);
}

static pawl_status refuse_key(const Documents *documents, const Node *member, const char *what,
                              const char *const *keys, size_t key_count) {
    Cause known = {""};
    for (size_t i = 0; i < key_count; i++) {
        cause_list(&known, keys[i]);
    }
    return REFUSE_AT(documents, member->name, "%s has no key %s; its keys are %s", what,
                     cell_excerpt(member->key).text, known.text);
}

pawl_status documents_members(const Documents *documents, const Node *object, const char *what,
                              const char *const *keys, size_t key_count, size_t required,
                              const Node **members) {
    PAWL_TRY(documents_expect(documents, object, JSON_OBJECT));
    for (size_t i = 0; i < key_count; i++) {
        members[i] = NULL;
    }
    size_t next = 0;
    FOR_EACH_CHILD(member, object) {
        /* Keys mostly come in order, so the search starts after the previous match. */
        size_t tried = 0;
        while (tried < key_count && strcmp(keys[(next + tried) % key_count], member->key) != 0) {
            tried++;
        }
        if (tried == key_count) {
            return refuse_key(documents, member, what, keys, key_count);
        }
        members[(next + tried) % key_count] = member;
        next += tried + 1;
    }
    for (size_t i = 0; i < required; i++) {
        if (members[i] == NULL) {
            return REFUSE_AT(documents, object->text, "%s needs the key \"%s\"", what, keys[i]);
        }
    }
    return PAWL_OK;
}
