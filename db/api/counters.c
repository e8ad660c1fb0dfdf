/* The counters, by name:
 *
 *   tsn, ticks_fenced, ticks_begun, game_time_ns
 *   last_id:NAME, last_queued_id:NAME   for each archetype
 *   stride:KEY                          for each system clock
  *   times_from, time_ns:TICK            for the recent ticks whose times were noted
 *   still_new                           if it has commits, but neither its hook's nor a tick
 *   note:N                              the kind of note N, counted from 0
 *   note:N:K                            half K of its words, low half first, unless that is 0

 *
 * A world whose last tick was cut has these too:
 *
 *   cut_tick, cut_delta_ns, cut_wall_ns   or cut_wall_inverted_ns, with the bits of a negative time
 *   turn:NAME                             a turn_state, for each system in the schedule's order
 *   fired:NAME, next_key_high:NAME, next_key_low:NAME, next_id:NAME
 *                                         the firing_progress of a timer system, after its turn
 *
 * A last id also tells its archetype's number. A number that is out of use serves as its own
 * NAME. */
#include "db/api/counters.h"

#include "db/api/db.h"

#include <pawl/runtime.h>
#include <pawl/tools.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const clock_names[] = {[REGISTER_TICKS_FENCED] = "ticks_fenced",
                                          [REGISTER_TICKS_BEGUN] = "ticks_begun",
                                          [REGISTER_GAME_TIME] = "game_time_ns"};
static const char *const lane_prefixes[LANE_COUNT] = {"last_id:", "last_queued_id:"};
static const char clock_prefix[] = "stride:";
static const char times_from_name[] = "times_from";
static const char time_prefix[] = "time_ns:";
static const char still_new_name[] = "still_new";
static const char note_prefix[] = "note:";
static const char cut_tick_name[] = "cut_tick";
static const char cut_delta_name[] = "cut_delta_ns";
static const char cut_wall_name[] = "cut_wall_ns";
static const char cut_wall_inverted_name[] = "cut_wall_inverted_ns";

/* A key has 64 bits and a counter 63, so the key comes in halves. */
typedef enum turn_part {
    PART_STATE,
    PART_FIRED,
    PART_KEY_HIGH,
    PART_KEY_LOW,
    PART_ID,
    TURN_PARTS
} turn_part;
static const char *const turn_prefixes[TURN_PARTS] = {
    "turn:", "fired:", "next_key_high:", "next_key_low:", "next_id:"};

/* A snapshot's word must hold the TSN, and that of every commit that the world may yet see. */
#define MAX_GIVEN_TSN (UINT64_MAX >> (SNAPSHOT_TSN_SHIFT + 1))

static pawl_status visit_ids(const db_schema *schema, const uint64_t *registers, uint32_t number,
                             pawl_counter_visitor *visit, void *user) {
    const bool is_named = number < schema->archetype_count &&
                          schema->archetypes[number].column_count > 0 &&
                          schema->archetypes[number].attached == NULL;
    for (id_lane lane = 0; lane < LANE_COUNT; lane++) {
        const uint64_t sequence =
            min_u64(registers[sequence_register(number, lane)], ID_MAX_SEQUENCE);
        char name[2 * NAME_BYTES];
        if (is_named) {
            (void)snprintf(name, sizeof name, "%s%s", lane_prefixes[lane],
                           schema->archetypes[number].name);
        } else if (sequence > 0) {
            (void)snprintf(name, sizeof name, "%s%u", lane_prefixes[lane], number);
        } else {
            continue;
        }
        PAWL_TRY(visit(user, &(pawl_counter){name, id_make(number, lane, sequence).id}));
    }
    return PAWL_OK;
}

static pawl_status visit_times(const uint64_t *registers, pawl_counter_visitor *visit, void *user) {
    const uint64_t until = min_u64(registers[REGISTER_TIMES_UNTIL], INT64_MAX);
    const uint64_t from = min_u64(registers[REGISTER_TIMES_FROM], until);
    if (from < until) {
        PAWL_TRY(visit(user, &(pawl_counter){times_from_name, from}));
    }
    for (uint64_t tick = until - min_u64(until - from, MAX_TIMES); tick < until; tick++) {
        char name[NAME_BYTES];
        (void)snprintf(name, sizeof name, "%s%" PRIu64, time_prefix, tick);
        PAWL_TRY(visit(user, &(pawl_counter){name, registers[REGISTER_TIMES + tick % MAX_TIMES]}));
    }
    return PAWL_OK;
}

static pawl_status visit_turn(const turn_record *turn, uint64_t tick, pawl_counter_visitor *visit,
                              void *user) {
    const turn_state state = turn_record_state(turn, tick);
    const firing_progress *progress = &turn->progress;
    const uint64_t parts[TURN_PARTS] = {state, progress->fired, progress->next[0] >> 32,
                                        progress->next[0] & UINT32_MAX, progress->next[1]};
    for (turn_part part = PART_STATE; part < TURN_PARTS; part++) {
        char name[2 * NAME_BYTES];
        (void)snprintf(name, sizeof name, "%s%s", turn_prefixes[part], turn->name);
        if (part == PART_STATE || (state != TURN_PENDING && parts[part] != 0)) {
            PAWL_TRY(visit(user, &(pawl_counter){name, parts[part]}));
        }
    }
    return PAWL_OK;
}

static pawl_status visit_cut_tick(const counter_values *values, pawl_counter_visitor *visit,
                                  void *user) {
    const uint64_t tick = values->registers[REGISTER_TICKS_FENCED];
    const uint64_t wall = values->registers[REGISTER_CUT_WALL];
    PAWL_TRY(visit(user, &(pawl_counter){cut_tick_name, tick}));
    PAWL_TRY(visit(user, &(pawl_counter){cut_delta_name, values->registers[REGISTER_CUT_DELTA]}));
    PAWL_TRY(visit(user, wall <= INT64_MAX ? &(pawl_counter){cut_wall_name, wall}
                                           : &(pawl_counter){cut_wall_inverted_name, ~wall}));
    for (uint32_t i = 0; i < values->agenda.turn_count; i++) {
        PAWL_TRY(visit_turn(&values->agenda.turns[i], tick, visit, user));
    }
    return PAWL_OK;
}

static pawl_status visit_note(const agenda_note *note, uint32_t number, pawl_counter_visitor *visit,
                              void *user) {
    char name[NAME_BYTES];
    (void)snprintf(name, sizeof name, "%s%u", note_prefix, number);
    PAWL_TRY(visit(user, &(pawl_counter){name, note->kind}));
    for (uint32_t half = 0; half < 2 * NOTE_WORDS; half++) {
        const uint32_t value = (uint32_t)(note->words[half / 2] >> half % 2 * 32);
        if (value != 0) {
            (void)snprintf(name, sizeof name, "%s%u:%u", note_prefix, number, half);
            PAWL_TRY(visit(user, &(pawl_counter){name, value}));
        }
    }
    return PAWL_OK;
}

static pawl_status visit_all(const db_schema *schema, const counter_values *values,
                             pawl_counter_visitor *visit, void *user) {
    const uint64_t *registers = values->registers;
    PAWL_TRY(visit(user, &(pawl_counter){"tsn", values->tsn}));
    for (uint32_t i = 0; i < PAWL_COUNT(clock_names); i++) {
        PAWL_TRY(visit(user, &(pawl_counter){clock_names[i], registers[i]}));
    }
    for (uint32_t number = 0; number < PAWL_MAX_ARCHETYPES; number++) {
        PAWL_TRY(visit_ids(schema, registers, number, visit, user));
    }
    for (uint32_t at = REGISTER_SYSTEM_CLOCKS; at < REGISTER_TIMES; at += 2) {
        char name[NAME_BYTES];
        (void)snprintf(name, sizeof name, "%s%016" PRIx64, clock_prefix, registers[at]);
        if (registers[at] != 0 && registers[at + 1] != CLOCK_CAUGHT_UP) {
            PAWL_TRY(visit(user, &(pawl_counter){name, registers[at + 1]}));
        }
    }
    PAWL_TRY(visit_times(registers, visit, user));
    if (registers[REGISTER_STILL_NEW] != 0 && registers[REGISTER_TICKS_BEGUN] == 0) {
        PAWL_TRY(visit(user, &(pawl_counter){still_new_name, 1}));
    }
    for (uint32_t i = 0; i < values->agenda.notes.count; i++) {
        PAWL_TRY(visit_note(&values->agenda.notes.slots[i].note, i, visit, user));
    }

    return registers_hold_cut_tick(registers) ? visit_cut_tick(values, visit, user) : PAWL_OK;
}

/* The caller holds the commit lock. */
static pawl_status copy_turns_and_notes(db_agenda *copy, const db_agenda *agenda) {
    copy->os = agenda->os;
    for (uint32_t i = 0, slot = 0; i < agenda->notes.count; i++) {
        if (agenda->notes.slots[i].note.kind != NOTE_FREE) {
            PAWL_TRY(notes_add(&copy->notes, copy->os, &agenda->notes.slots[i].note, &slot));
        }
    }

    if (agenda->turn_count == 0) {
        return PAWL_OK;
    }
    turn_record *turns = memory_zeroed(agenda->os, agenda->turn_count * sizeof *turns);
    if (turns == NULL) {
        return FAIL_MEMORY();
    }
    for (uint32_t i = 0; i < agenda->turn_count; i++) {
        atomic_store(&turns[i].word, atomic_load(&agenda->turns[i].word));
        turns[i].progress = agenda->turns[i].progress;
        memcpy(turns[i].name, agenda->turns[i].name, NAME_BYTES);
    }
    agenda_set_turns(copy, turns, agenda->turn_count);
    return PAWL_OK;
}

/* Which slot a note has depends on how threads overlapped. */
static int compare_notes(const void *a, const void *b) {
    const agenda_note *first = &((const note_slot *)a)->note;
    const agenda_note *second = &((const note_slot *)b)->note;
    return first->kind != second->kind ? (int)first->kind - (int)second->kind
                                       : memcmp(first->words, second->words, sizeof first->words);
}

pawl_status pawl_db_counters(pawl_db *db, pawl_counter_visitor *visit, void *user) {
    REQUIRE(db);
    REQUIRE(visit);
    counter_values *values = memory_zeroed(db->world.os, sizeof *values);
    if (values == NULL) {
        return FAIL_MEMORY();
    }
    mutex_lock(&db->world.lock);
    values->tsn = atomic_load(&db->world.mvcc.tsn);
    memcpy(values->registers, db->committer.sealer.registers.values, sizeof values->registers);
    for (uint32_t i = 0; i < db->world.schema.archetype_count * LANE_COUNT; i++) {
        values->registers[REGISTER_SEQUENCES + i] =
            atomic_load(&db->world.storage.tables[i / LANE_COUNT].last_sequence[i % LANE_COUNT]);
    }
    pawl_status status = copy_turns_and_notes(&values->agenda, &db->committer.sealer.agenda);
    mutex_unlock(&db->world.lock);
    if (status == PAWL_OK && values->agenda.notes.count > 0) {
        qsort(values->agenda.notes.slots, values->agenda.notes.count, sizeof(note_slot),
              compare_notes);
    }
    if (status == PAWL_OK) {
        status = visit_all(&db->world.schema, values, visit, user);
    }
    agenda_release(&values->agenda);
    memory_release(db->world.os, values);
    return status;
}

void counters_clear(counter_values *values, const os_table *os) {
    memset(values, 0, sizeof *values);
    values->agenda.os = os;
    for (uint32_t i = 0; i < PAWL_MAX_ARCHETYPES; i++) {
        values->numbers[i] = ANY_NUMBER;
    }
}

static const char *after_prefix(const char *name, const char *prefix) {
    return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : NULL;
}

static bool set_last_id(counter_values *values, const db_schema *schema, const char *name,
                        id_lane lane, pawl_entity last) {
    const archetype_name *named =
        name_search(name_of(name), schema->names, schema->name_count, sizeof *named);
    uint32_t *number = named != NULL ? &values->numbers[named - schema->names] : NULL;
    const bool fits = named != NULL ? *number == ANY_NUMBER || *number == id_archetype(last)
                                    : name[0] >= '0' && name[0] <= '9';
    if (!fits || id_lane_of(last) != lane) {
        return false;
    }
    if (named != NULL) {
        *number = id_archetype(last);
    }
    values->registers[sequence_register(id_archetype(last), lane)] = id_sequence(last);
    return true;
}

static bool set_clock(counter_values *values, const char *digits, uint64_t value) {
    char *end = NULL;
    const uint64_t key = strtoull(digits, &end, 16);
    for (uint32_t at = REGISTER_SYSTEM_CLOCKS; key != 0 && *end == '\0' && at < REGISTER_TIMES;
         at += 2) {
        if (values->registers[at] == 0 || values->registers[at] == key) {
            values->registers[at] = key;
            values->registers[at + 1] = value;
            return true;
        }
    }
    return false;
}

static bool set_time(counter_values *values, const char *digits, uint64_t value) {
    char *end = NULL;
    const uint64_t tick = strtoull(digits, &end, 10);
    if (end == digits || *end != '\0' || tick >= INT64_MAX) {
        return false;
    }
    values->registers[REGISTER_TIMES + tick % MAX_TIMES] = value;
    values->registers[REGISTER_TIMES_UNTIL] =
        max_u64(values->registers[REGISTER_TIMES_UNTIL], tick + 1);
    return true;
}

/* Until counters_finish, a turn's word is its bare state. */
static bool set_state(db_agenda *agenda, const char *system, uint64_t state) {
    if (state >= TURN_STATES) {
        return false;
    }
    turn_record *turn = agenda_find_turn(agenda, system);
    if (turn == NULL) {
        if (agenda->turn_count == PAWL_MAX_SYSTEMS ||
            name_adopt(agenda->turns[agenda->turn_count].name, system, "system") != PAWL_OK) {
            return false;
        }
        turn = &agenda->turns[agenda->turn_count++];
    }
    atomic_store(&turn->word, state);
    return true;
}

static bool set_progress(turn_record *turn, turn_part part, uint64_t value) {
    if (turn == NULL || (part != PART_ID && value > UINT32_MAX)) {
        return false;
    }
    uint64_t *next = turn->progress.next;
    if (part == PART_FIRED) {
        turn->progress.fired = value;
    } else if (part == PART_KEY_HIGH) {
        next[0] = value << 32 | (next[0] & UINT32_MAX);
    } else if (part == PART_KEY_LOW) {
        next[0] = next[0] >> 32 << 32 | value;
    } else {
        next[1] = value;
    }
    return true;
}

static bool set_cut_tick(counter_values *values, const char *name, uint64_t value) {
    for (turn_part part = PART_STATE; part < TURN_PARTS; part++) {
        const char *system = after_prefix(name, turn_prefixes[part]);
        if (system != NULL) {
            return part == PART_STATE
                       ? set_state(&values->agenda, system, value)
                       : set_progress(agenda_find_turn(&values->agenda, system), part, value);
        }
    }
    if (strcmp(name, cut_tick_name) == 0) {
        values->registers[REGISTER_CUT_TICKS] = value + 1;
    } else if (strcmp(name, cut_delta_name) == 0) {
        values->registers[REGISTER_CUT_DELTA] = value;
    } else if (strcmp(name, cut_wall_name) == 0) {
        values->registers[REGISTER_CUT_WALL] = value;
    } else if (strcmp(name, cut_wall_inverted_name) == 0) {
        values->registers[REGISTER_CUT_WALL] = ~value;
    } else {
        return false;
    }
    return true;
}

static bool set_counter(counter_values *values, const db_schema *schema, const char *name,
                        uint64_t value) {
    if (strcmp(name, "tsn") == 0) {
        if (value > MAX_GIVEN_TSN) {
            return false;
        }
        values->tsn = value;
        return true;
    }
    for (uint32_t i = 0; i < PAWL_COUNT(clock_names); i++) {
        if (strcmp(name, clock_names[i]) == 0) {
            values->registers[i] = value;
            return true;
        }
    }
    for (id_lane lane = 0; lane < LANE_COUNT; lane++) {
        const char *archetype = after_prefix(name, lane_prefixes[lane]);
        if (archetype != NULL) {
            return set_last_id(values, schema, archetype, lane, (pawl_entity){value});
        }
    }
    if (strcmp(name, still_new_name) == 0) {
        values->registers[REGISTER_STILL_NEW] = value;
        return value <= 1;
    }
    if (strcmp(name, times_from_name) == 0) {
        values->registers[REGISTER_TIMES_FROM] = value;
        return true;
    }
    const char *tick = after_prefix(name, time_prefix);
    if (tick != NULL) {
        return set_time(values, tick, value);
    }
    const char *digits = after_prefix(name, clock_prefix);
    return digits != NULL ? set_clock(values, digits, value) : set_cut_tick(values, name, value);
}

static pawl_status explain_bad_counter(const char *name, uint64_t value) {
    return FAIL(PAWL_INVALID, "counter \"%.200s\" is unknown, or cannot have the value %" PRIu64,
                name, value);
}

/* A note's kind comes before its words, and after the note before it. */
static pawl_status set_note(db_agenda *agenda, const char *name, uint64_t value) {
    const char *digits = after_prefix(name, note_prefix);
    char *end = NULL;
    const uint64_t number = strtoull(digits, &end, 10);
    if (end > digits && *end == '\0' && number == agenda->notes.count && value > NOTE_FREE &&
        value < NOTE_KINDS) {
        uint32_t slot = 0;
        return notes_add(&agenda->notes, agenda->os, &(agenda_note){.kind = (note_kind)value},
                         &slot);
    }
    if (end == digits || *end != ':' || number >= agenda->notes.count || value > UINT32_MAX) {
        return explain_bad_counter(name, value);
    }
    digits = end + 1;
    const uint64_t half = strtoull(digits, &end, 10);
    if (end == digits || *end != '\0' || half / 2 >= NOTE_WORDS) {
        return explain_bad_counter(name, value);
    }
    uint64_t *word = &notes_change(&agenda->notes, (uint32_t)number)->words[half / 2];
    *word = (*word & ~((uint64_t)UINT32_MAX << half % 2 * 32)) | value << half % 2 * 32;
    return PAWL_OK;
}

pawl_status counters_set(counter_values *values, const db_schema *schema, const char *name,
                         uint64_t value) {
    REQUIRE(name);
    if (after_prefix(name, note_prefix) != NULL) {
        return set_note(&values->agenda, name, value);
    }
    if (values->agenda.turns == NULL && after_prefix(name, turn_prefixes[PART_STATE]) != NULL) {
        values->agenda.turns =
            memory_zeroed(values->agenda.os, PAWL_MAX_SYSTEMS * sizeof(turn_record));
        if (values->agenda.turns == NULL) {
            return FAIL_MEMORY();
        }
    }
    return value <= INT64_MAX && set_counter(values, schema, name, value)
               ? PAWL_OK
               : explain_bad_counter(name, value);
}

pawl_status counters_finish(counter_values *values) {
    const uint64_t *registers = values->registers;
    if (registers[REGISTER_CUT_TICKS] == 0 && values->agenda.turn_count == 0) {
        return PAWL_OK;
    }
    if (!registers_hold_cut_tick(registers)) {
        return FAIL(PAWL_INVALID, "a cut tick needs a counter \"cut_tick\" that equals "
                                  "\"ticks_fenced\", and is one less than \"ticks_begun\"");
    }
    for (uint32_t i = 0; i < values->agenda.turn_count; i++) {
        turn_record *turn = &values->agenda.turns[i];
        turn_record_set(turn, registers[REGISTER_TICKS_FENCED],
                        (turn_state)atomic_load(&turn->word));
    }
    return PAWL_OK;
}
