#include "camp.h"

#include <stdlib.h>
#include <string.h>

enum { AMOUNTS = 12, FAVOURITES = 10, LONGEST_BURST = 400 };

const char *const camp_names[CAMP_KINDS] = {"Body",   "Burning", "Armed",   "Note",  "Chilled",
                                            "Soaked", "Cursed",  "Glowing", "Leash", "Stunned"};

void camp_declare(pawl_options *options) {
    static const pawl_field plain[] = {PAWL_FIELD(camp_note, amount)};
    static const pawl_field indexed[] = {PAWL_FIELD_WITH(camp_note, amount, PAWL_INDEXED)};
    static const pawl_field note[] = {PAWL_FIELD(camp_note, amount),
                                      PAWL_FIELD_WITH(camp_note, text, PAWL_INDEXED)};
    static const pawl_field link[] = {{"amount", PAWL_LINK, 0, 8, PAWL_CASCADE}};
    static const pawl_component components[] = {
        {"Body", indexed, 1, 8},
        {"Burning", indexed, 1, 8, .attachable = true},
        {"Armed", plain, 1, 8, .attachable = true},
        {"Note", note, 2, sizeof(camp_note), .attachable = true},
        {"Chilled", indexed, 1, 8, PAWL_SINGLE_VERSION, .attachable = true},
        {"Soaked", plain, 1, 8, PAWL_SINGLE_VERSION, .attachable = true},
        {"Cursed", indexed, 1, 8, PAWL_COMMIT_ONLY, .attachable = true},
        {"Glowing", indexed, 1, 8, PAWL_TRANSIENT, .attachable = true},
        {"Leash", link, 1, 8, .attachable = true},
        {"Stunned", .attachable = true, .attaches_to = "Hero"}};
    static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Hero", "Body"),
                                                PAWL_ARCHETYPE("Beast", "Body")};
    options->components = components;
    options->component_count = PAWL_COUNT(components);
    options->archetypes = archetypes;
    options->archetype_count = PAWL_COUNT(archetypes);
}

camp *camp_copy(const camp *model) {
    camp *copy = model != NULL ? malloc(sizeof *copy) : calloc(1, sizeof *copy);
    if (copy == NULL) {
        abort();
    }
    if (model != NULL) {
        *copy = *model;
    } else {
        copy->size = CAMP_BEINGS;
    }
    return copy;
}

size_t camp_size_of(camp_kind kind) {
    if (kind == CAMP_STUNNED) {
        return 0;
    }
    return kind == CAMP_NOTE ? sizeof(camp_note) : sizeof(int64_t);
}

void camp_attach(camp_being *being, camp_kind kind, int64_t amount) {
    camp_part *part = &being->parts[kind];
    if (!part->is_attached) {
        *part = (camp_part){.is_attached = true};
    }
    part->is_enabled = true;
    part->amount = kind != CAMP_STUNNED ? amount : 0;
}

void camp_destroy(camp *model, camp_being *being) {
    being->is_alive = false;
    being->has_just_died = true;
    for (camp_being *held = model->beings; held < model->beings + model->size; held++) {
        if (camp_has(held, CAMP_LEASH) &&
            (uint64_t)held->parts[CAMP_LEASH].amount == being->entity.id) {
            camp_destroy(model, held);
        }
    }
}

void camp_settle(camp *model) {
    for (size_t i = 0; i < model->size; i++) {
        model->beings[i].has_just_died = false;
    }
}

static int64_t some_amount(const camp *model, const camp_being *being, camp_kind kind,
                           dice *random) {
    if (kind == CAMP_LEASH) {
        const camp_being *owner = &model->beings[dice_below(random, model->size)];
        return owner->is_alive ? (int64_t)owner->entity.id : 0;
    }
    return kind == CAMP_GLOWING ? (int64_t)being->entity.id : dice_below(random, AMOUNTS);
}

static pawl_status spawn(pawl_txn *txn, camp_being *being, dice *random) {
    camp_being born = {.is_alive = true, .is_hero = !dice_one_in(random, 8)};
    const int64_t amount = dice_below(random, AMOUNTS);
    pawl_initial values[4] = {{"Body", &amount, sizeof amount}};
    size_t count = 1;
    camp_attach(&born, CAMP_BODY, amount);
    if (dice_one_in(random, 2)) {
        const camp_kind kind = dice_one_in(random, 2) ? CAMP_BURNING : CAMP_CHILLED;
        values[count++] = (pawl_initial){camp_names[kind], &amount, sizeof amount};
        camp_attach(&born, kind, amount);
    }
    if (dice_one_in(random, 4)) {
        values[count++] = PAWL_INITIAL_TEXT("Note.text", "b");
        camp_attach(&born, CAMP_NOTE, 0);
        born.parts[CAMP_NOTE].text[0] = 'b';
    }
    if (born.is_hero && dice_one_in(random, 4)) {
        values[count++] = (pawl_initial)PAWL_INITIAL_TAG("Stunned");
        camp_attach(&born, CAMP_STUNNED, 0);
    }
    PAWL_TRY(pawl_txn_spawn(txn, born.is_hero ? "Hero" : "Beast", values, count, 1, &born.entity));
    *being = born;
    return PAWL_OK;
}

pawl_status camp_fill(pawl_txn *txn, camp *model, dice *random) {
    for (camp_being *being = model->beings; being < model->beings + model->size; being++) {
        if (!being->is_alive && !being->has_just_died) {
            PAWL_TRY(spawn(txn, being, random));
        }
    }
    return PAWL_OK;
}

typedef enum deed { ATTACH, DETACH, ENABLE, DISABLE, WRITE, LEND, SCRIBBLE, DESTROY } deed;

/* A lack of memory is the caller's to deal with. */
static pawl_status expect_status(pawl_status expected, pawl_status actual) {
    return actual == expected  ? PAWL_OK
           : actual != PAWL_OK ? actual
                               : pawl_fail(PAWL_ABORTED, "a call did not fail with \"%s\"",
                                           pawl_status_name(expected));
}

static pawl_status lend(pawl_txn *txn, pawl_entity entity, camp_kind kind, int64_t amount) {
    pawl_accessor *accessor = NULL;
    int64_t *lent = NULL;
    PAWL_TRY(pawl_accessor_open(txn, camp_names[kind], sizeof amount, &accessor));
    PAWL_TRY(PAWL_GET_MUT(accessor, entity, &lent));
    *lent = amount;
    return PAWL_OK;
}

static pawl_status scribble(pawl_txn *txn, camp_being *being, dice *random) {
    camp_part *note = &being->parts[CAMP_NOTE];
    const char letter[] = {(char)('a' + dice_below(random, 3)), 0};
    const size_t length = strlen(note->text);
    const size_t kept = length + 1 < CAMP_TEXT_BYTES && dice_one_in(random, 2) ? length : 0;
    PAWL_TRY(expect_status(camp_has(being, CAMP_NOTE) ? PAWL_OK : PAWL_DISABLED,
                           (kept > 0 ? pawl_txn_append_text : pawl_txn_set_text)(
                               txn, being->entity, "Note.text", letter)));
    if (camp_has(being, CAMP_NOTE)) {
        memcpy(note->text + kept, letter, sizeof letter);
    }
    return PAWL_OK;
}

static pawl_status change_part(pawl_txn *txn, camp_being *being, camp_kind kind, deed what,
                               int64_t amount) {
    const char *name = camp_names[kind];
    const pawl_entity entity = being->entity;
    const camp_note value = {amount};
    camp_part *part = &being->parts[kind];
    const bool has = camp_has(being, kind);
    if (what == DETACH && kind != CAMP_BODY) {
        PAWL_TRY(pawl_txn_detach(txn, entity, name));
        part->is_attached = false;
    } else if (what == DISABLE) {
        PAWL_TRY(pawl_txn_disable(txn, entity, name));
        part->is_enabled = false;
    } else if (kind == CAMP_BODY ? what != WRITE && what != LEND
                                 : what == ENABLE && kind != CAMP_LEASH) {
        PAWL_TRY(expect_status(part->is_attached ? PAWL_OK : PAWL_DISABLED,
                               pawl_txn_enable(txn, entity, name)));
        part->is_enabled = true;
    } else if ((what == WRITE || what == LEND) && kind != CAMP_STUNNED) {
        PAWL_TRY(
            expect_status(has ? PAWL_OK : PAWL_DISABLED,
                          what == LEND && kind != CAMP_NOTE && kind != CAMP_GLOWING
                              ? lend(txn, entity, kind, amount)
                              : pawl_txn_write(txn, entity, name, &value, camp_size_of(kind))));
        part->amount = has ? amount : part->amount;
    } else {
        PAWL_TRY(pawl_txn_attach(txn, entity, name, kind != CAMP_STUNNED ? &value : NULL,
                                 camp_size_of(kind)));
        camp_attach(being, kind, amount);
    }
    return PAWL_OK;
}

static pawl_status change_being(pawl_txn *txn, camp *model, camp_being *being, camp_kind kind,
                                deed what, dice *random) {
    if (!being->is_alive) {
        return being->has_just_died
                   ? expect_status(PAWL_NOT_FOUND, pawl_txn_detach(txn, being->entity, "Armed"))
                   : spawn(txn, being, random);
    }
    if (what == DESTROY) {
        PAWL_TRY(pawl_txn_destroy(txn, being->entity));
        camp_destroy(model, being);
        return PAWL_OK;
    }
    if (what == SCRIBBLE) {
        return scribble(txn, being, random);
    }
    if (kind == CAMP_STUNNED && !being->is_hero) {
        return expect_status(PAWL_INVALID, PAWL_ATTACH_TAG(txn, being->entity, "Stunned"));
    }
    return change_part(txn, being, kind, what, some_amount(model, being, kind, random));
}

pawl_status camp_change(pawl_txn *txn, camp *model, dice *random) {
    static const deed deeds[] = {ATTACH, ATTACH,  ATTACH, ATTACH, ATTACH, DETACH,   DETACH, DETACH,
                                 ENABLE, DISABLE, WRITE,  WRITE,  LEND,   SCRIBBLE, DESTROY};
    const deed what = DICE_PICK(random, deeds);
    const camp_kind kind = dice_below(random, CAMP_KINDS);
    const bool is_burst = dice_one_in(random, 25);
    const size_t first =
        dice_below(random, is_burst || dice_one_in(random, 4) ? model->size : FAVOURITES);
    size_t count = is_burst ? dice_below(random, LONGEST_BURST) : 1;
    count = is_burst && what != DESTROY && dice_one_in(random, 6) ? model->size : count;
    for (size_t i = 0; i < count && i < model->size; i++) {
        PAWL_TRY(change_being(txn, model, &model->beings[(first + i) % model->size], kind, what,
                              random));
    }
    return PAWL_OK;
}

/* Turns the amounts of one kind round, as a column that is needed or optional. */
static pawl_status write_columns(pawl_txn *txn, camp *model, dice *random) {
    const camp_kind kind = dice_below(random, CAMP_GLOWING);
    const char *name = camp_names[kind];
    const bool is_optional = dice_one_in(random, 2);
    pawl_cursor *cursor = NULL;
    PAWL_TRY(pawl_cursor_open(
        txn, &(pawl_query){.writes = name, .optional = is_optional ? name : NULL}, &cursor));
    for (pawl_run *run; (run = pawl_cursor_next(cursor)) != NULL;) {
        const bool *has = is_optional ? pawl_run_has(run, name) : NULL;
        int64_t *values = pawl_run_column_mut(run, name, camp_size_of(kind));
        for (size_t i = 0; i < run->count; i++) {
            int64_t *amount = &values[i * camp_size_of(kind) / sizeof *values];
            *amount = has == NULL || has[i] ? (*amount + 1) % AMOUNTS : *amount;
        }
    }
    for (camp_being *being = model->beings; being < model->beings + model->size; being++) {
        int64_t *amount = &being->parts[kind].amount;
        *amount = camp_has(being, kind) ? (*amount + 1) % AMOUNTS : *amount;
    }
    return pawl_cursor_close(cursor);
}

static pawl_status play(pawl_txn *txn, camp *model, dice *random, int depth);

static pawl_status play_under_savepoint(pawl_txn *txn, camp *model, dice *random, int depth) {
    pawl_savepoint savepoint;
    PAWL_TRY(pawl_txn_savepoint(txn, &savepoint));
    camp *before = camp_copy(model);
    pawl_status status = play(txn, model, random, depth + 1);
    if (status == PAWL_OK && !dice_one_in(random, 3)) {
        status = pawl_txn_rollback_to(txn, savepoint);
        *model = *before;
    }
    free(before);
    return status == PAWL_OK ? pawl_txn_release(txn, savepoint) : status;
}

static pawl_status play(pawl_txn *txn, camp *model, dice *random, int depth) {
    for (uint32_t left = 1 + dice_below(random, 40 >> depth); left > 0; left--) {
        if (depth < 2 && dice_one_in(random, 30)) {
            PAWL_TRY(play_under_savepoint(txn, model, random, depth));
        } else if (dice_one_in(random, 50)) {
            PAWL_TRY(write_columns(txn, model, random));
        } else if (dice_one_in(random, 8)) {
            PAWL_TRY(camp_check_query(txn, model, random, false));
        } else {
            PAWL_TRY(camp_change(txn, model, random));
        }
    }
    return PAWL_OK;
}

pawl_status camp_play(pawl_txn *txn, camp *model, dice *random) {
    return play(txn, model, random, 0);
}

void camp_rekindle(const fixture *test, const camp *model) {
    pawl_txn *txn = begin(test);
    for (const camp_being *being = model->beings; being < model->beings + model->size; being++) {
        if (!being->is_alive || !being->parts[CAMP_GLOWING].is_attached) {
            continue;
        }
        assert_ok(pawl_txn_enable(txn, being->entity, "Glowing"));
        assert_int_equal(amount_of(txn, being->entity, "Glowing"), 0);
        assert_ok(write_amount(txn, being->entity, "Glowing", (int64_t)being->entity.id));
        if (!being->parts[CAMP_GLOWING].is_enabled) {
            assert_ok(pawl_txn_disable(txn, being->entity, "Glowing"));
        }
    }
    commit(txn);
}
