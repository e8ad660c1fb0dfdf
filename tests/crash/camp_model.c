/* The camp's schema, its model, and the comparison of a world with that. */
#include "camp.h"

#include "os/base/memory.h"

#include <pawl/tools.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *const effect_names[EFFECTS] = {"Burning", "Shield", "Stunned"};
const size_t effect_sizes[EFFECTS] = {sizeof(Burning), sizeof(Shield), 0};

PAWL_DEFINE(Aura, (int32_t, glow), (int32_t, hue));

static pawl_status add_one(const pawl_conversion *conversion) {
    *(int64_t *)conversion->to = *(const int64_t *)conversion->from + 1;
    return PAWL_OK;
}

pawl_options camp_options(pawl_options settings, uint32_t edition) {
    static const pawl_index by_heat = {"heat, until"};
    static const Aura usual = {3, 4};
    static pawl_component components[] = {
        PAWL_DEFINED(Folk),
        PAWL_DEFINED(Shield),
        PAWL_DEFINED(Burning, .attachable = true, .indexes = &by_heat),
        PAWL_DEFINED(Diary, .singleton = true),
        PAWL_TAG("Stunned"),
        PAWL_TAG("Blessed"),
        PAWL_DEFINED(Aura, .singleton = true, .default_value = &usual)};
    static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Camper", "Folk, Shield"),
                                                PAWL_ARCHETYPE("Angel", "Shield")};
    static pawl_change changes[] = {{.component = "Burning", .field = "heat", .convert = add_one},
                                    {.component = "Blessed", .discard = true},
                                    {.component = "Aura", .discard = true},
                                    {.archetype = "Angel", .discard = true}};
    const bool has_more = edition % 2 != 0;
    components[2].index_count = has_more;
    for (size_t i = 0; i < PAWL_COUNT(changes); i++) {
        changes[i].version = edition;
    }
    settings.components = components;
    settings.component_count = PAWL_COUNT(components) - (has_more ? 0 : 2);
    settings.archetypes = archetypes;
    settings.archetype_count = 1 + has_more;
    settings.changes = changes;
    settings.change_count = edition > 0 && !has_more ? PAWL_COUNT(changes) : 0;
    settings.schema_version = edition;
    return settings;
}

Burning camp_burning(const camp *game, const effect_value *value) {
    return (Burning){.until = value->until, .heat = value->heat + game->edition / 2};
}

const char *camp_name(uint64_t serial) {
    static char name[32];
    (void)snprintf(name, sizeof name, "Zoë %" PRIu64, serial);
    return name;
}

const char *camp_cause(uint32_t length) {
    static char cause[MAX_CAUSE_BYTES + 1];
    memset(cause, 'a' + (int)(length % 26), length);
    cause[length] = '\0';
    return cause;
}

void camp_set_effect(camp_state *state, folk *who, effect subject, effect_value value) {
    const effect_value old = who->effects[subject];
    if ((old.state == ENABLED) != (value.state == ENABLED)) {
        DEMAND(state->news_count < MAX_NEWS, "the model has no room for more transitions");
        state->news[state->news_count++] =
            (news_item){who->entity, subject, old.state == ENABLED ? old : (effect_value){LACKED}};
    }
    who->effects[subject] = value;
}

void camp_destroy(camp_state *state, folk *who) {
    for (effect each = 0; each < EFFECTS; each++) {
        camp_set_effect(state, who, each, (effect_value){LACKED});
    }
    who->entity.id = 0;
}

static void obey(camp_state *state, folk *who, camp_order order) {
    if (order.verb == ORDERS_SPAWN) {
        *who = (folk){order.entity, order.serial, .effects[SHIELD].state = DISABLED,
                      .story_size = order.value.cause_length};
        memcpy(who->story, camp_cause(order.value.cause_length), who->story_size);
        camp_set_effect(state, who, BURNING, order.value);
    } else if (order.verb == ORDERS_DESTROY) {
        camp_destroy(state, who);
    } else if (order.verb == ORDERS_ATTACH) {
        order.value.cause_length = who->effects[order.subject].cause_length;
        camp_set_effect(state, who, order.subject, order.value);
    } else if (order.verb == ORDERS_DETACH) {
        camp_set_effect(state, who, order.subject, (effect_value){LACKED});
    }
}

void camp_settle(camp_state *state, uint64_t tick) {
    for (size_t i = 0; state->orders_tick < tick && i < FOLKS; i++) {
        obey(state, &state->folks[i], state->orders[i]);
        state->orders[i].verb = ORDERS_NOTHING;
    }
}

bool camp_accepts(const camp *game, pawl_status status) {
    DEMAND(status == PAWL_OK || game->host.has_struck,
           "a call failed with \"%s\", which no fault explains: %s", pawl_status_name(status),
           pawl_last_error());
    return status == PAWL_OK;
}

static void check_contents(pawl_txn *txn, pawl_entity entity, const char *field,
                           const void *expected, size_t size) {
    static uint8_t found[MAX_STORY_BYTES];
    DEMAND(pawl_txn_peek_contents(txn, entity, field, found, size) == PAWL_OK,
           "%s of entity %" PRIu64 " is wrong: %s", field, entity.id, pawl_last_error());
    DEMAND(memcmp(found, expected, size) == 0, "%s of entity %" PRIu64 " has the wrong contents",
           field, entity.id);
}

static void check_effect(const camp *game, pawl_txn *txn, const folk *who, effect subject) {
    const effect_value *expected = &who->effects[subject];
    Burning found = {0};
    bool is_enabled = false;
    const pawl_status status = pawl_txn_peek(txn, who->entity, effect_names[subject], &found,
                                             effect_sizes[subject], &is_enabled);
    DEMAND(status == (expected->state == LACKED ? PAWL_DISABLED : PAWL_OK) &&
               is_enabled == (expected->state == ENABLED) && found.until == expected->until,
           "%s of entity %" PRIu64 " should be in state %d until %" PRId64, effect_names[subject],
           who->entity.id, expected->state, expected->until);
    if (subject == BURNING && expected->state != LACKED) {
        DEMAND(found.heat == camp_burning(game, expected).heat,
               "a heat was converted twice, or not at all");
        check_contents(txn, who->entity, "Burning.cause", camp_cause(expected->cause_length),
                       expected->cause_length);
    }
}

static void check_count(pawl_txn *txn, const pawl_query *query, uint64_t expected) {
    uint64_t count = 0;
    DEMAND_OK(pawl_query_count(txn, query, &count));
    DEMAND(count == expected, "%" PRIu64 " entities have %s, and %" PRIu64 " should", count,
           query->with, expected);
}

static void check_folks(const camp *game, pawl_txn *txn, const camp_state *state) {
    uint64_t living = 0;
    uint64_t holders[EFFECTS] = {0};
    for (const folk *who = state->folks; who < state->folks + FOLKS; who++) {
        char shouted[32];
        pawl_entity named = {0};
        if (who->entity.id == 0) {
            continue;
        }
        living++;
        (void)snprintf(shouted, sizeof shouted, "ZOË %" PRIu64, who->serial);
        DEMAND(pawl_txn_find(txn, "Folk.name", pawl_text(shouted), &named) == PAWL_OK &&
                   named.id == who->entity.id,
               "entity %" PRIu64 " is not found by its name", who->entity.id);
        check_contents(txn, who->entity, "Folk.story", who->story, who->story_size);
        for (effect each = 0; each < EFFECTS; each++) {
            check_effect(game, txn, who, each);
            holders[each] += who->effects[each].state == ENABLED;
        }
    }
    check_count(txn, &(pawl_query){.with = "Folk"}, living);
    for (effect each = 0; each < EFFECTS; each++) {
        check_count(txn, &(pawl_query){.with = effect_names[each]}, holders[each]);
    }
    check_count(txn, &(pawl_query){.with = "Burning", .order_by = "Burning.heat, Burning.until"},
                holders[BURNING]);
}

const camp_state *camp_check(camp *game, uint64_t ticks) {
    static camp_state state;
    uint64_t trail[MAX_TRAIL];
    pawl_txn *txn = NULL;
    Diary diary;
    Aura aura;
    game->host.is_paused = true;
    DEMAND_OK(pawl_txn_begin(game->db, &(pawl_txn_options){.read_only = true}, &txn));
    DEMAND_OK(PAWL_READ(txn, PAWL_SINGLETON, Diary, &diary));
    DEMAND(diary.deeds >= game->durable_deeds && diary.deeds < game->states.count,
           "the world has %" PRIu64 " deeds of %zu, and %" PRIu64 " were durable", diary.deeds,
           game->states.count - 1, game->durable_deeds);
    state = game->states.items[diary.deeds];
    camp_settle(&state, ticks);
    for (uint64_t i = 0; i < state.deeds - state.trail_start; i++) {
        trail[i] = state.trail_start + i + 1;
    }
    check_contents(txn, PAWL_SINGLETON, "Diary.trail", trail,
                   (state.deeds - state.trail_start) * sizeof *trail);
    check_folks(game, txn, &state);
    DEMAND(game->edition % 2 == 0 ||
               (PAWL_READ(txn, PAWL_SINGLETON, Aura, &aura) == PAWL_OK && aura.hue == 4),
           "a singleton that came with a migration lacks its default");
    DEMAND_OK(pawl_txn_rollback(txn));
    game->host.is_paused = false;
    return &state;
}
