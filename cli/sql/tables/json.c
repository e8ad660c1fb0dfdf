#include "json.h"

#include "elements.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    sqlite3 *connection;
    const char *at;
    char *string; /* the last one that was taken */
} Parser;

static bool take_word(Parser *parser, const char *word) {
    const char *start = parser->at + strspn(parser->at, SPACES);
    if (strncmp(start, word, strlen(word)) != 0) {
        return false;
    }
    parser->at = start + strlen(word) + strspn(start + strlen(word), SPACES);
    return true;
}

static pawl_status explain_form(const pawl_field *field) {
    if (is_byte_string(field->type) || field_is_scalar(field)) {
        return pawl_fail(PAWL_INVALID, "%s takes a JSON %s", field->name,
                         field_is_scalar(field) ? "number" : "string");
    }
    const char *elements = field_is_enum(field) ? "names or numbers" : "numbers";
    elements = field->type == PAWL_STRUCT ? "objects" : elements;
    return field_is_unbounded(field)
               ? pawl_fail(PAWL_INVALID, "%s takes a JSON array of %s", field->name, elements)
               : pawl_fail(PAWL_INVALID, "%s takes a JSON array of exactly %u %s", field->name,
                           element_count(field), elements);
}

static char *decode_string(sqlite3 *connection, const char *quoted, int length) {
    sqlite3_stmt *statement = NULL;
    char *decoded = NULL;
    if (sqlite3_prepare_v2(connection, "SELECT json_extract(?, '$')", -1, &statement, NULL) ==
            SQLITE_OK &&
        sqlite3_bind_text(statement, 1, quoted, length, NULL) == SQLITE_OK &&
        sqlite3_step(statement) == SQLITE_ROW) {
        decoded = sqlite3_mprintf("%s", sqlite3_column_text(statement, 0));
    }
    sqlite3_finalize(statement);
    return decoded;
}

/* Sets `string`. It is for the value or a key of `field`. */
static pawl_status take_string(Parser *parser, const pawl_field *field) {
    const char *start = parser->at + strspn(parser->at, SPACES);
    const char *end = start + 1;
    bool has_escape = false;
    for (; *start == '"' && *end != '"' && *end != '\0'; end++) {
        if (strncmp(end, "\\u0000", 6) == 0) {
            (void)pawl_fail(PAWL_INVALID, "%s cannot hold text with a zero byte in it",
                            field->name);
            return PAWL_INVALID;
        }
        has_escape |= *end == '\\';
        end += *end == '\\' && end[1] != '\0';
    }
    sqlite3_free(parser->string);
    parser->string = NULL;
    if (*start == '"' && *end == '"') {
        const int length = (int)(end - start) + 1;
        parser->at = end + 1;
        parser->string = has_escape ? decode_string(parser->connection, start, length)
                                    : sqlite3_mprintf("%.*s", length - 2, start + 1);
    }
    if (parser->string == NULL) {
        (void)explain_form(field);
        return PAWL_INVALID;
    }
    return PAWL_OK;
}

static pawl_status store_hex(const pawl_field *field, uint8_t *to, const char *digits) {
    const size_t length = 2 * (size_t)field->size;
    if (strlen(digits) != length || strspn(digits, "0123456789abcdefABCDEF") != length) {
        return pawl_fail(PAWL_INVALID, "%s takes a string of exactly %zu hex digits", field->name,
                         length);
    }
    for (size_t i = 0; i < field->size; i++) {
        to[i] = (uint8_t)strtoul((char[]){digits[2 * i], digits[2 * i + 1], '\0'}, NULL, 16);
    }
    return PAWL_OK;
}

static pawl_status take_number(Parser *parser, const pawl_field *field, uint8_t *to) {
    pawl_scalar number;
    if (field_is_enum(field) && parser->at[strspn(parser->at, SPACES)] == '"') {
        PAWL_TRY(take_string(parser, field));
        return sql_store_word(field, to, parser->string);
    }
    if (field_is_real(field) && take_word(parser, "null")) {
        number = pawl_float(NAN);
    } else if (take_word(parser, "true")) {
        number = pawl_int(1);
    } else if (take_word(parser, "false")) {
        number = pawl_int(0);
    } else if (!sql_take_number(&parser->at, &number)) {
        return explain_form(field);
    }
    return sql_store_number(field, to, number);
}

static pawl_status take_array(Parser *parser, const pawl_field *field, uint8_t *to,
                              SqlContents *contents);

static pawl_status take_member(Parser *parser, const pawl_field *member, uint8_t *to) {
    if (is_byte_string(member->type)) {
        PAWL_TRY(take_string(parser, member));
        return (member->type == PAWL_TEXT ? sql_store_text : store_hex)(member, to, parser->string);
    }
    return field_is_scalar(member) ? take_number(parser, member, to)
                                   : take_array(parser, member, to, &(SqlContents){0});
}

static pawl_status take_struct(Parser *parser, const pawl_field *field, uint8_t *to) {
    const pawl_shape *shape = field->shape;
    bool is_given[PAWL_MAX_COMPONENT_FIELDS];
    memset(is_given, 0, shape->field_count);
    if (!take_word(parser, "{")) {
        return explain_form(field);
    }
    for (bool is_first = true; !take_word(parser, "}"); is_first = false) {
        PAWL_TRY(is_first || take_word(parser, ",") ? PAWL_OK : explain_form(field));
        PAWL_TRY(take_string(parser, field));
        size_t number = 0;
        while (number < shape->field_count &&
               strcmp(shape->fields[number].name, parser->string) != 0) {
            number++;
        }
        if (number == shape->field_count || is_given[number]) {
            return pawl_fail(PAWL_INVALID, "%s has no member \"%.64s\", or it comes twice",
                             field->name, parser->string);
        }
        is_given[number] = true;
        PAWL_TRY(take_word(parser, ":") ? PAWL_OK : explain_form(field));
        const pawl_status status =
            take_member(parser, &shape->fields[number], to + shape->fields[number].offset);
        if (status != PAWL_OK) {
            return pawl_fail(status, "in %s, %s", field->name, pawl_last_error());
        }
    }
    for (size_t i = 0; i < shape->field_count; i++) {
        if (!is_given[i]) {
            return pawl_fail(PAWL_INVALID, "each element of %s needs the member \"%s\"",
                             field->name, shape->fields[i].name);
        }
    }
    return PAWL_OK;
}

static pawl_status take_array(Parser *parser, const pawl_field *field, uint8_t *to,
                              SqlContents *contents) {
    const bool is_list = field_is_unbounded(field);
    const size_t stride = field_stride(field);
    size_t taken = 0;
    if (!take_word(parser, "[")) {
        return explain_form(field);
    }
    for (; !take_word(parser, "]"); taken++) {
        if ((taken > 0 && !take_word(parser, ",")) || (!is_list && taken == element_count(field))) {
            return explain_form(field);
        }
        uint8_t *element = is_list ? NULL : to + taken * stride;
        PAWL_TRY(is_list ? sql_contents_extend(contents, field, stride, &element) : PAWL_OK);
        PAWL_TRY((field->type == PAWL_STRUCT ? take_struct : take_number)(parser, field, element));
    }
    return is_list || taken == element_count(field) ? PAWL_OK : explain_form(field);
}

pawl_status sql_store_json(sqlite3 *connection, const pawl_field *field, const char *text,
                           uint8_t *to, SqlContents *contents) {
    Parser parser = {connection, text, NULL};
    const pawl_status status = take_array(&parser, field, to, contents);
    sqlite3_free(parser.string);
    return status == PAWL_OK && *parser.at != '\0' ? explain_form(field) : status;
}
