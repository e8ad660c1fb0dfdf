#include "fuzz/tables.h"

#include "db/schema/values.h"
#include "fuzz/harness.h"
#include "table.h"

void read_table(const char *path, size_t file_bytes) {
    static const TableColumn columns[] = {
        {"name", HOLDS_TEXT, NULL}, {"hit_points", HOLDS_INTEGER, NULL}, {"x", HOLDS_REAL, NULL}};
    static const TableForm form = {.columns = columns, .column_count = PAWL_COUNT(columns)};
    /* The library's own test of text is a second opinion on the reader's. */
    schema_field field = {.type = PAWL_TEXT, .size = 12};
    const schema_component component = {.field_count = 1, .fields = &field};
    Table *rows = table_begin(lines_open(path, NULL), &form);
    CHECK(rows != NULL);
    for (size_t count = 0; table_next(rows); count++) {
        char text[12];
        table_text(rows, 0, text, sizeof text);
        const int64_t integer = table_integer(rows, 1, -5, INT64_MAX);
        const double real = table_real(rows, 2, -1e9, 1e300);
        CHECK_OK(value_check_fields(&component, text));
        CHECK(integer >= -5 && real >= -1e9 && real <= 1e300 && count < file_bytes);
        CHECK(table_error(rows) == NULL ? text[0] != '\0' : real == 0);
    }
    CHECK(table_error(rows) == NULL || strstr(table_error(rows), path) != NULL);
    CHECK(!table_next(rows));
    table_end(rows);
}
