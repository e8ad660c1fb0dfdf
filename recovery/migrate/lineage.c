#include "recovery/migrate/lineage.h"

#include <stdio.h>

#define FOR_EACH_CHANGE(list, change)                     \
    for (const listed_change *(change) = (list)->changes; \
         (change) != NULL && (change) < (list)->changes + (list)->count; (change)++)

static bool counts_for(const change_list *list, const listed_change *change, subject about) {
    return change_counts(list, change) && is_same_subject(change->about, about);
}

static const void *search(name_table stored, const char *name) {
    return name_search(name_of(name), stored.array, stored.count, stored.element_size);
}

/* Whether a discard was for an earlier holder of the name, which its subject took over then or
 * later. */
static bool frees_name(const change_list *list, const listed_change *discard) {
    if (!discard->given.discard || discard->given.version == 0 ||
        discard->given.former_name != NULL) {
        return false;
    }
    FOR_EACH_CHANGE(list, change) {
        if (change->given.former_name != NULL && change->given.version >= discard->given.version &&
            is_same_subject(subject_as_called(change), subject_as_called(discard))) {
            return true;
        }
    }
    return false;
}

/* Whether what is stored under the subject's name has left that name to something else. A rename
 * takes it away if the new name is free, or is left in its turn, as it is in a swap. */
static bool is_left(const change_list *list, subject about, name_table stored) {
    subject holder = about;
    for (size_t steps = 0; steps < stored.count; steps++) {
        const listed_change *next = NULL;
        FOR_EACH_CHANGE(list, change) {
            if (!change_counts(list, change)) {
                continue;
            }
            if (is_same_subject(subject_as_called(change), holder) && frees_name(list, change)) {
                return true;
            }
            if (!is_same_subject(change->about, holder) && change_renames_from(change, holder)) {
                if (change->given.is_new || search(stored, subject_name(change->about)) == NULL) {
                    return true;
                }
                next = next == NULL || change->given.version < next->given.version ? change : next;
            }
        }
        if (next == NULL) {
            return false;
        }
        holder = next->about;
    }
    return true;
}

/* Whether the name that a rename starts from had gone to something else in an earlier version. */
static bool is_taken_earlier(const change_list *list, const listed_change *rename) {
    const subject former = subject_named(rename->about, rename->given.former_name);
    FOR_EACH_CHANGE(list, change) {
        if (change->given.version > list->stored_version &&
            change->given.version < rename->given.version && change_renames_from(change, former) &&
            !is_same_subject(change->about, rename->about)) {
            return true;
        }
    }
    return false;
}

/* Changes without a version keep the order of the list. */
static bool is_earlier(const listed_change *change, const listed_change *other) {
    return other == NULL ||
           (change->given.version != 0 && change->given.version < other->given.version);
}

const void *lineage_find_stored(const change_list *list, subject about, name_table stored) {
    if (lineage_lifetime(list, about).added != 0) {
        return NULL;
    }
    const void *own = search(stored, subject_name(about));
    if (own != NULL && !is_left(list, about, stored)) {
        return own;
    }
    const listed_change *first = NULL;
    FOR_EACH_CHANGE(list, change) {
        if (change->given.former_name != NULL && counts_for(list, change, about) &&
            is_earlier(change, first) && search(stored, change->given.former_name) != NULL &&
            !is_taken_earlier(list, change)) {
            first = change;
        }
    }
    return first != NULL ? search(stored, first->given.former_name) : NULL;
}

/* Whether something is stored under the subject's name, and is not renamed up to `version`. */
static bool keeps_name(const change_list *list, subject about, name_table stored,
                       uint32_t version) {
    FOR_EACH_CHANGE(list, change) {
        if (change_counts(list, change) && change->given.version <= version &&
            change_renames_from(change, about)) {
            return false;
        }
    }
    return search(stored, subject_name(about)) != NULL;
}

/* The same, and it is not discarded either. */
static bool is_held_until(const change_list *list, subject about, name_table stored,
                          uint32_t version) {
    FOR_EACH_CHANGE(list, change) {
        if (change_counts(list, change) && change->given.version <= version &&
            change->given.discard && is_same_subject(subject_as_called(change), about)) {
            return false;
        }
    }
    return keeps_name(list, about, stored, version);
}

const listed_change *lineage_find_ambiguous(const change_list *list, subject about,
                                            name_table stored) {
    FOR_EACH_CHANGE(list, change) {
        const bool renames = change->given.former_name != NULL && counts_for(list, change, about);
        /* A rename cannot have given a name that was in use. */
        if (change_counts(list, change) && is_same_subject(change->ambiguous, about) &&
            !(renames && is_held_until(list, about, stored, change->given.version))) {
            return change;
        }
    }
    return NULL;
}

lifetime lineage_lifetime(const change_list *list, subject about) {
    lifetime life = {0};
    uint32_t first_discard = UINT32_MAX;
    uint32_t last_default = 0;
    FOR_EACH_CHANGE(list, change) {
        const uint32_t version = change->given.version;
        if (version <= list->stored_version || !is_same_subject(change->about, about)) {
            continue;
        }
        if (change->given.is_new) {
            life.added = (uint32_t)max_u64(life.added, version);
        }
        if (change->given.discard && !frees_name(list, change)) {
            life.discarded = (uint32_t)max_u64(life.discarded, version);
            first_discard = (uint32_t)min_u64(first_discard, version);
        }
        if (change->given.default_value != NULL) {
            last_default = (uint32_t)max_u64(last_default, version);
        }
    }
    life.discarded = life.discarded > life.added ? life.discarded : 0;
    life.has_restarted =
        life.discarded != 0 && (first_discard < life.discarded || last_default > life.discarded);
    return life;
}

uint32_t lineage_spare_discard(const change_list *list, subject about, name_table stored) {
    uint32_t count = 0;
    const listed_change *found = NULL;
    FOR_EACH_CHANGE(list, change) {
        if (counts_for(list, change, about) && frees_name(list, change)) {
            count++;
            found = change;
        }
    }
    if (found == NULL) {
        return 0;
    }
    const subject holder = subject_as_called(found);
    const bool is_explained =
        count == 1 && keeps_name(list, holder, stored, found->given.version) &&
        lineage_find_stored(list, about, stored) != search(stored, subject_name(holder));
    return is_explained ? 0 : found->given.version;
}

bool lineage_discards(const change_list *list, subject about) {
    FOR_EACH_CHANGE(list, change) {
        if (change->given.discard && counts_for(list, change, about)) {
            return true;
        }
    }
    return false;
}

/* Whether what a rename has named was discarded after it. */
static bool is_discarded_later(const change_list *list, const listed_change *rename) {
    FOR_EACH_CHANGE(list, change) {
        if (change->given.discard && change->given.version > rename->given.version &&
            counts_for(list, change, rename->about)) {
            return true;
        }
    }
    return false;
}

bool lineage_discards_stored(const change_list *list, subject about) {
    FOR_EACH_CHANGE(list, change) {
        if (change_counts(list, change) &&
            ((change->given.discard && is_same_subject(subject_as_called(change), about)) ||
             (change_renames_from(change, about) && is_discarded_later(list, change)))) {
            return true;
        }
    }
    const char *dot = about.field != NULL ? strrchr(about.field, '.') : NULL;
    if (lineage_discards(list, about) || dot == NULL) {
        return lineage_discards(list, about);
    }
    char outer[2 * NAME_BYTES];
    (void)snprintf(outer, sizeof outer, "%.*s", (int)(dot - about.field), about.field);
    return lineage_discards_stored(list, (subject){about.archetype, about.component, outer});
}

static bool gives_default_in(const listed_change *change, version_range range) {
    const uint32_t version = change->given.version;
    return change->given.default_value != NULL &&
           (version == 0 || (version >= range.first && version <= range.last));
}

const pawl_change *lineage_default(const change_list *list, subject about, version_range range) {
    const listed_change *first = NULL;
    FOR_EACH_CHANGE(list, change) {
        if (gives_default_in(change, range) && counts_for(list, change, about) &&
            is_earlier(change, first)) {
            first = change;
        }
    }
    return first != NULL ? &first->given : NULL;
}

bool lineage_has_field_default(const change_list *list, const char *component,
                               version_range range) {
    FOR_EACH_CHANGE(list, change) {
        if (change->about.field != NULL && is_same_name(change->about.component, component) &&
            change_counts(list, change) && gives_default_in(change, range)) {
            return true;
        }
    }
    return false;
}

bool lineage_fills_before(const change_list *list, const char *component, uint32_t version) {
    FOR_EACH_CHANGE(list, change) {
        const pawl_change *given = &change->given;
        if (given->version > list->stored_version && given->version < version &&
            is_same_name(change->about.component, component) &&
            (given->convert != NULL || given->default_value != NULL)) {
            return true;
        }
    }
    return false;
}

bool lineage_function(const change_list *list, subject about, uint32_t since, bool differs,
                      const pawl_change **found) {
    bool is_alone = true;
    *found = NULL;
    FOR_EACH_CHANGE(list, change) {
        const pawl_change *given = &change->given;
        if (given->convert != NULL && (given->version != 0 ? given->version >= since : differs) &&
            counts_for(list, change, about)) {
            is_alone &= *found == NULL || (*found)->convert == given->convert;
            *found = *found != NULL && (*found)->version > given->version ? *found : given;
        }
    }
    return is_alone;
}
