#include "columns.h"

#include <string.h>
#include <utf8proc.h>

static const char *skip_joiners(const char *name) {
    for (;;) {
        const size_t blank = cell_blank_length(name, strnlen(name, 4), false);
        if (blank == 0 && *name != '_' && *name != '-' && *name != '.') {
            return name;
        }
        name += blank > 0 ? blank : 1;
    }
}

/* If the heading starts with `name`, ignoring letter case and joiners, returns the rest of the
 * heading, and otherwise null. `name` ends at a comma or at its terminator. */
static const char *after_loosely(const char *heading, const char *name) {
    for (;;) {
        heading = skip_joiners(heading);
        name = skip_joiners(name);
        if (*name == '\0' || *name == ',') {
            return heading;
        }
        const Utf8Character written = cell_first_character(heading, SIZE_MAX);
        const Utf8Character wanted = cell_first_character(name, SIZE_MAX);
        if (utf8proc_tolower(written.code) != utf8proc_tolower(wanted.code)) {
            return NULL;
        }
        heading += written.length;
        name += wanted.length;
    }
}

static bool is_loosely(const char *heading, const char *name) {
    const char *rest = heading != NULL ? after_loosely(heading, name) : NULL;
    return rest != NULL && *rest == '\0';
}

typedef enum { EXACT_FULL, EXACT_SHORT, LOOSE, FIT_COUNT } Fit;

static bool fits(const TableColumn *column, const char *heading, Fit fit) {
    const char *group = column->group;
    if (fit == EXACT_SHORT) {
        return strcmp(heading, column->name) == 0;
    }
    if (fit == LOOSE) {
        return is_loosely(heading, column->name) ||
               (group != NULL && is_loosely(after_loosely(heading, group), column->name));
    }
    const size_t length = group != NULL ? strlen(group) : 0;
    return group != NULL && strncmp(heading, group, length) == 0 &&
           (heading[length] == '_' || heading[length] == '.') &&
           strcmp(heading + length + 1, column->name) == 0;
}

ColumnMatch columns_match(const TableForm *form, const char *heading) {
    ColumnMatch match = {NO_COLUMN_FOUND, NO_COLUMN_FOUND};
    for (Fit fit = 0; fit < FIT_COUNT && match.column == NO_COLUMN_FOUND; fit++) {
        for (size_t i = 0; *heading != '\0' && i < form->column_count; i++) {
            if (fits(&form->columns[i], heading, fit)) {
                *(match.column == NO_COLUMN_FOUND ? &match.column : &match.rival) = i;
            }
        }
    }
    return match;
}

bool columns_ignore(const TableForm *form, const char *heading) {
    for (const char *item = form->ignored; item != NULL && *heading != '\0';) {
        if (is_loosely(heading, item)) {
            return true;
        }
        item = strchr(item, ',');
        item = item != NULL ? item + 1 : NULL;
    }
    return false;
}

static Cause full_name(const TableColumn *column, const char *joiner) {
    const bool is_grouped = column->group != NULL && column->group[0] != '\0';
    Cause name;
    cause_set(&name, "%s%s%s", is_grouped ? column->group : "", is_grouped ? joiner : "",
              column->name);
    return name;
}

Cause columns_explain(const TableForm *form, const char *heading) {
    const ColumnMatch match = columns_match(form, heading);
    Cause cause;
    if (match.rival != NO_COLUMN_FOUND) {
        cause_set(&cause, "%s is ambiguous: write %s or %s", cell_excerpt(heading).text,
                  full_name(&form->columns[match.column], ".").text,
                  full_name(&form->columns[match.rival], ".").text);
        return cause;
    }
    cause_set(&cause, "%s names no field; correct it or give it to --ignore. The fields are %s",
              cell_excerpt(heading).text, full_name(&form->columns[0], "_").text);
    for (size_t i = 1; i < form->column_count; i++) {
        if (form->columns[i].group != NULL) {
            cause_list(&cause, full_name(&form->columns[i], "_").text);
        }
    }
    return cause;
}
