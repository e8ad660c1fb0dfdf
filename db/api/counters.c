/* The counters, by name:
 *
 *   tsn, ticks_fenced, ticks_begun, game_time_ns
 *   last_id:NAME, last_queued_id:NAME   for each archetype
 *   stride:KEY                          for each system clock
 *   times_from, time_ns:TICK            for the recent ticks whose times were noted
 *
 * A last id also tells its archetype's number. A number that is out of use serves as its own
 * NAME. */
#include "db/api/counters.h"

#include "db/api/db.h"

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

static pawl_status visit_ids(const db_schema *schema, const uint64_t *registers, uint32_t number,
                             pawl_counter_visitor *visit, void *user) {
    const bool is_named =
        number < schema->archetype_count && schema->archetypes[number].column_count > 0;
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
        if (registers[at] != 0) {
            PAWL_TRY(visit(user, &(pawl_counter){name, registers[at + 1]}));
        }
    }
    return visit_times(registers, visit, user);
}

pawl_status pawl_db_counters(pawl_db *db, pawl_counter_visitor *visit, void *user) {
    REQUIRE(db);
    REQUIRE(visit);
    counter_values *values = memory_allocate(db->world.os, sizeof *values);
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
    mutex_unlock(&db->world.lock);
    const pawl_status status = visit_all(&db->world.schema, values, visit, user);
    memory_release(db->world.os, values);
    return status;
}

void counters_clear(counter_values *values) {
    memset(values, 0, sizeof *values);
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

static bool set_counter(counter_values *values, const db_schema *schema, const char *name,
                        uint64_t value) {
    if (strcmp(name, "tsn") == 0) {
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
    if (strcmp(name, times_from_name) == 0) {
        values->registers[REGISTER_TIMES_FROM] = value;
        return true;
    }
    const char *tick = after_prefix(name, time_prefix);
    if (tick != NULL) {
        return set_time(values, tick, value);
    }
    const char *digits = after_prefix(name, clock_prefix);
    return digits != NULL && set_clock(values, digits, value);
}

pawl_status counters_set(counter_values *values, const db_schema *schema, const char *name,
                         uint64_t value) {
    REQUIRE(name);
    return value <= INT64_MAX && set_counter(values, schema, name, value)
               ? PAWL_OK
               : FAIL(PAWL_INVALID,
                      "counter \"%.200s\" is unknown, or cannot have the value %" PRIu64, name,
                      value);
}
