/* The application's list of changes, checked and under the declared names. */
#ifndef PAWL_RECOVERY_MIGRATE_CHANGES_H
#define PAWL_RECOVERY_MIGRATE_CHANGES_H

#include "db/schema/schema.h"

/* The part of the schema that a change is about, named as in a pawl_change. */
typedef struct subject {
    const char *archetype;
    const char *component;
    const char *field;
} subject;

typedef struct listed_change {
    pawl_change given; /* a copy, whose pointers still lead into the application's memory */
    subject about;     /* the given subject, under the last names that it has had */
    /* An archetype, component or field in `given` whose name later passed from one thing to
     * another, so that it may mean either. All null if there is none. */
    subject ambiguous;
    /* It does not fit `about`, and may be for something that had those names before. A world for
     * which it counts is refused. */
    bool has_lost_subject;
    size_t number; /* its position in the options */
} listed_change;

typedef struct change_list {
    listed_change *changes;
    size_t count;
    uint32_t stored_version; /* a change with a version from 1 up to this one does not count */
    size_t capacity;
    allocation_list names; /* of the changes that were added for members */
} change_list;

/* Copies the options' changes into `list`, and checks them against the declared schema. A
 * change to a single struct is repeated for each of its members. The caller releases the list even
 * after a failure. */
pawl_status changes_read(const os_table *os, const pawl_options *options, const db_schema *declared,
                         change_list *list);

void changes_release(const os_table *os, change_list *list);

static inline bool change_counts(const change_list *list, const listed_change *change) {
    return change->given.version == 0 || change->given.version > list->stored_version;
}

static inline bool is_same_name(const char *a, const char *b) {
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static inline bool is_same_subject(subject a, subject b) {
    return is_same_name(a.field, b.field) && is_same_name(a.component, b.component) &&
           is_same_name(a.archetype, b.archetype);
}

/* The last of a subject's names: that of its field, or else its component, or else its archetype.
 */
static inline const char *subject_name(subject about) {
    if (about.field != NULL) {
        return about.field;
    }
    return about.component != NULL ? about.component : about.archetype;
}

/* The subject with another last name. */
static inline subject subject_named(subject about, const char *name) {
    if (about.field != NULL) {
        about.field = name;
    } else if (about.component != NULL) {
        about.component = name;
    } else {
        about.archetype = name;
    }
    return about;
}

static inline subject subject_given(const listed_change *change) {
    return (subject){change->given.archetype, change->given.component, change->given.field};
}

/* The change's subject with the last name that the change itself gives it. */
static inline subject subject_as_called(const listed_change *change) {
    return subject_named(change->about, subject_name(subject_given(change)));
}

/* Whether the change gives a new name to something that was called as `about` is. */
static inline bool change_renames_from(const listed_change *change, subject about) {
    return change->given.former_name != NULL &&
           is_same_subject(subject_named(change->about, change->given.former_name), about);
}

/* The size of the contents that a change gives an unbounded field as its default. */
static inline size_t default_contents_size(const pawl_change *change, const schema_field *field) {
    return field->type == PAWL_TEXT ? strnlen(change->default_value, change->default_size)
                                    : change->default_size;
}

#endif
