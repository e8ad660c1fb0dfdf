/* Compares a camp with its model. */
#include "camp.h"

#include <pawl/tools.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool has_value(camp_kind kind, bool is_old) {
    return kind <= CAMP_NOTE || kind == CAMP_LEASH || (!is_old && kind != CAMP_STUNNED);
}

static pawl_status check_part(pawl_txn *txn, const camp_being *being, camp_kind kind, bool is_old) {
    const camp_part *part = &being->parts[kind];
    bool has = false;
    PAWL_TRY(pawl_txn_has(txn, being->entity, camp_names[kind], &has));
    EXPECT(has == camp_has(being, kind));
    if (!has_value(kind, is_old) || !part->is_attached) {
        return PAWL_OK;
    }
    camp_note value;
    PAWL_TRY(pawl_txn_peek(txn, being->entity, camp_names[kind], &value, camp_size_of(kind), &has));
    EXPECT(has == part->is_enabled && value.amount == part->amount);
    if (kind == CAMP_NOTE) {
        char text[CAMP_TEXT_BYTES] = "";
        EXPECT(value.text.length == strlen(part->text));
        PAWL_TRY(pawl_txn_peek_contents(txn, being->entity, "Note.text", text, value.text.length));
        EXPECT(strcmp(text, part->text) == 0);
    }
    return PAWL_OK;
}

pawl_status camp_check(pawl_txn *txn, const camp *model, bool is_old) {
    for (const camp_being *being = model->beings; being < model->beings + model->size; being++) {
        const char *archetype = NULL;
        PAWL_TRY(pawl_txn_archetype(txn, being->entity, &archetype));
        EXPECT((archetype != NULL) == being->is_alive);
        for (camp_kind kind = 0; being->is_alive && kind < CAMP_KINDS; kind++) {
            const pawl_status status = check_part(txn, being, kind, is_old);
            if (status != PAWL_OK) {
                char cause[256];
                snprintf(cause, sizeof cause, "%s", pawl_last_error());
                return pawl_fail(status, "%s of being %td: %s", camp_names[kind],
                                 being - model->beings, cause);
            }
        }
    }
    return PAWL_OK;
}

/* Four different kinds, each of which may be CAMP_KINDS for none. */
typedef struct question {
    camp_kind needed;
    camp_kind also;
    camp_kind without;
    camp_kind optional;
    bool is_also_disabled;
    bool reads; /* the values of `needed`, which the next three then go by */
    bool is_ordered;
    bool is_bounded;
    const char *text;
    int64_t bound;
    pawl_query query;
} question;

typedef struct answer {
    uint64_t id;
    int64_t amount;
    int64_t optional_amount;
    uint64_t has_optional;
} answer;

static bool is_match(const question *asked, const camp_being *being) {
    const camp_part *needed = &being->parts[asked->reads ? asked->needed : CAMP_BODY];
    if (!being->is_alive || (asked->query.archetype != NULL && !being->is_hero) ||
        (asked->needed != CAMP_KINDS && !camp_has(being, asked->needed)) ||
        (asked->without != CAMP_KINDS && camp_has(being, asked->without))) {
        return false;
    }
    if (asked->also != CAMP_KINDS &&
        (!being->parts[asked->also].is_attached ||
         being->parts[asked->also].is_enabled == asked->is_also_disabled)) {
        return false;
    }
    return (!asked->is_bounded || needed->amount >= asked->bound) &&
           (asked->text == NULL || strcmp(needed->text, asked->text) <= 0);
}

static int compare_ids(const void *a, const void *b) {
    const answer *left = a;
    const answer *right = b;
    return (left->id > right->id) - (left->id < right->id);
}

static int compare_amounts(const void *a, const void *b) {
    const answer *left = a;
    const answer *right = b;
    return left->amount != right->amount ? (left->amount > right->amount ? 1 : -1)
                                         : compare_ids(a, b);
}

static size_t ask_model(const question *asked, const camp *model, answer *answers) {
    size_t count = 0;
    for (const camp_being *being = model->beings; being < model->beings + model->size; being++) {
        if (is_match(asked, being)) {
            const bool has = asked->optional != CAMP_KINDS && camp_has(being, asked->optional);
            answers[count++] =
                (answer){being->entity.id, asked->reads ? being->parts[asked->needed].amount : 0,
                         has ? being->parts[asked->optional].amount : 0, has};
        }
    }
    qsort(answers, count, sizeof *answers, asked->is_ordered ? compare_amounts : compare_ids);
    return asked->query.limit != 0 && asked->query.limit < count ? asked->query.limit : count;
}

static int64_t amount_in(pawl_run *run, camp_kind kind, size_t row) {
    const size_t size = camp_size_of(kind);
    const int64_t *values = size > 0 ? pawl_run_column(run, camp_names[kind], size) : NULL;
    return values != NULL ? values[row * size / sizeof *values] : 0;
}

static pawl_status ask_world(const question *asked, pawl_txn *txn, answer *answers, size_t *count) {
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(txn, &asked->query, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const bool *has =
            asked->query.optional != NULL ? pawl_run_has(run, asked->query.optional) : NULL;
        for (uint32_t i = 0; i < run->count; i++) {
            EXPECT(*count < CAMP_BEINGS);
            answers[(*count)++] = (answer){
                run->entities[i].id, asked->reads ? amount_in(run, asked->needed, i) : 0,
                has != NULL ? amount_in(run, asked->optional, i) : 0, has != NULL && has[i]};
        }
    }
    if (!asked->is_ordered) {
        qsort(answers, *count, sizeof *answers, compare_ids);
    }
    return pawl_cursor_close(cursor);
}

static camp_kind take_kind(dice *random, uint32_t *taken, bool is_wanted) {
    const camp_kind kind = dice_below(random, CAMP_KINDS);
    const bool is_free = is_wanted && (*taken >> kind & 1) == 0;
    *taken |= 1U << kind;
    return is_free ? kind : CAMP_KINDS;
}

static const char *name_of_kind(camp_kind kind) {
    return kind != CAMP_KINDS ? camp_names[kind] : NULL;
}

static question some_question(dice *random, bool is_old) {
    question asked = {0};
    uint32_t taken = 0;
    asked.needed = take_kind(random, &taken, !dice_one_in(random, 6));
    asked.also = take_kind(random, &taken, dice_one_in(random, 3));
    asked.without = take_kind(random, &taken, dice_one_in(random, 3));
    asked.optional = take_kind(random, &taken, dice_one_in(random, 2));
    if (is_old && asked.optional != CAMP_STUNNED && !has_value(asked.optional, true)) {
        asked.optional = CAMP_KINDS;
    }
    asked.is_also_disabled = dice_one_in(random, 3) && has_value(asked.also, is_old);
    asked.reads = asked.needed != CAMP_KINDS && has_value(asked.needed, is_old);
    asked.is_ordered = asked.reads && dice_one_in(random, 3);
    asked.is_bounded = asked.reads && asked.needed != CAMP_LEASH && dice_one_in(random, 2);
    asked.bound = dice_below(random, 12);
    asked.text = asked.needed == CAMP_NOTE && dice_one_in(random, 2) ? "b" : NULL;
    pawl_query *query = &asked.query;
    query->archetype = dice_one_in(random, 4) ? "Hero" : NULL;
    query->without = name_of_kind(asked.without);
    query->optional = name_of_kind(asked.optional);
    query->reads = name_of_kind(asked.needed);
    *(asked.is_also_disabled ? &query->disabled : &query->with) = name_of_kind(asked.also);
    query->limit = asked.is_ordered && dice_one_in(random, 2) ? 1 + dice_below(random, 30) : 0;
    query->no_index = dice_one_in(random, 3);
    return asked;
}

pawl_status camp_check_query(pawl_txn *txn, const camp *model, dice *random, bool is_old) {
    question asked = some_question(random, is_old);
    if (is_old && !asked.reads) {
        asked.query.reads = NULL;
        asked.needed = CAMP_KINDS;
    }
    char field[32];
    pawl_filter filters[2];
    snprintf(field, sizeof field, "%s.amount", asked.reads ? asked.query.reads : "");
    asked.query.order_by = asked.is_ordered ? field : NULL;
    asked.query.filters = filters;
    if (asked.is_bounded) {
        filters[asked.query.filter_count++] = (pawl_filter){field, PAWL_GE, pawl_int(asked.bound)};
    }
    if (asked.text != NULL) {
        filters[asked.query.filter_count++] =
            (pawl_filter){"Note.text", PAWL_LE, pawl_text(asked.text)};
    }

    answer expected[CAMP_BEINGS];
    answer found[CAMP_BEINGS];
    size_t count = 0;
    uint64_t counted = 0;
    const size_t expected_count = ask_model(&asked, model, expected);
    PAWL_TRY(ask_world(&asked, txn, found, &count));
    PAWL_TRY(pawl_query_count(txn, &asked.query, &counted));
    if (count != expected_count || counted != count ||
        memcmp(found, expected, count * sizeof *found) != 0) {
        return pawl_fail(PAWL_ABORTED,
                         "a query for kinds %d and %d, without %d and with %d optional, differs: "
                         "%zu found, %" PRIu64 " counted, %zu expected",
                         asked.needed, asked.also, asked.without, asked.optional, count, counted,
                         expected_count);
    }
    return PAWL_OK;
}
