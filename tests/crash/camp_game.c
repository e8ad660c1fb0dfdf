/* The camp's deeds and systems. Each makes its changes on the database and on the model. A deed
 * changes a folk once at most, so that each transition has one cause. */
#include "camp.h"
#include "modes.h"

#include "os/base/memory.h"

#include <inttypes.h>
#include <string.h>

/* Gives the state for the next deed. Those of deeds that did not count are forgotten. */
static pawl_status begin_deed(camp *game, pawl_txn *txn, uint64_t tick, camp_state **begun) {
    Diary diary;
    if (machine_has_crashed(&game->host)) {
        (void)pawl_fail(PAWL_ABORTED, "the power is off");
        return PAWL_ABORTED;
    }
    PAWL_TRY(PAWL_READ(txn, PAWL_SINGLETON, Diary, &diary));
    DEMAND(diary.deeds < game->states.count, "a deed that was lost has come back");
    LIST_RESIZE(&game->states, diary.deeds + 2);
    camp_state *state = *begun = &game->states.items[++diary.deeds];
    *state = state[-1];
    camp_settle(state, tick);
    state->deeds = diary.deeds;
    PAWL_TRY(PAWL_WRITE(txn, PAWL_SINGLETON, Diary, &diary));
    if (state->deeds - state->trail_start <= MAX_TRAIL) {
        return PAWL_APPEND(txn, PAWL_SINGLETON, "Diary.trail", &state->deeds, 1);
    }
    state->trail_start = state->deeds - 1;
    return PAWL_SET_LIST(txn, PAWL_SINGLETON, "Diary.trail", &state->deeds, 1);
}

static effect_value random_effect(camp *game, effect subject, uint64_t tick) {
    effect_value value = {ENABLED};
    value.until = subject != STUNNED ? (int64_t)(tick + 1 + dice_below(&game->random, 6)) : 0;
    if (subject == BURNING) {
        value.heat = dice_below(&game->random, 4);
        value.cause_length =
            dice_below(&game->random, MAX_CAUSE_BYTES >> dice_below(&game->random, 8));
    }
    return value;
}

/* Runs of zeroes give pieces that the store leaves out. */
static void write_randomly(camp *game, uint8_t *bytes, size_t size) {
    const uint64_t start = dice_one_in(&game->random, 5) ? 0 : dice_roll(&game->random);
    for (size_t i = 0; i < size; i++) {
        bytes[i] = (uint8_t)(start * (i + 1) >> 56);
    }
}

static pawl_status change_story(camp *game, pawl_txn *txn, folk *who) {
    dice *random = &game->random;
    const uint32_t how = dice_below(random, 3);
    const size_t first = how == 0   ? 0
                         : how == 1 ? who->story_size
                                    : dice_below(random, who->story_size + 1);
    const size_t room = (how == 2 ? who->story_size : MAX_STORY_BYTES) - first;
    const size_t size =
        dice_below(random, (dice_one_in(random, 2) ? room : room >> dice_below(random, 9)) + 1);
    write_randomly(game, who->story + first, size);
    if (how == 2) {
        tally("patches", 1);
        return PAWL_PATCH(txn, who->entity, "Folk.story", first, who->story + first, size);
    }
    who->story_size = first + size;
    return (how == 0 ? pawl_txn_set : pawl_txn_append)(txn, who->entity, "Folk.story", 1,
                                                       who->story + first, size);
}

static pawl_status change_effect(camp *game, pawl_txn *txn, camp_state *state, folk *who,
                                 uint64_t tick) {
    const effect subject = dice_below(&game->random, EFFECTS);
    const char *name = effect_names[subject];
    effect_value value = who->effects[subject];
    if (value.state != LACKED && dice_one_in(&game->random, 3)) {
        value.state = value.state == ENABLED ? DISABLED : ENABLED;
        camp_set_effect(state, who, subject, value);
        return (value.state == ENABLED ? pawl_txn_enable : pawl_txn_disable)(txn, who->entity,
                                                                             name);
    }
    if (subject != SHIELD && dice_one_in(&game->random, 3)) {
        camp_set_effect(state, who, subject, (effect_value){LACKED});
        return pawl_txn_detach(txn, who->entity, name);
    }
    value = random_effect(game, subject, tick);
    camp_set_effect(state, who, subject, value);
    if (subject == STUNNED) {
        return PAWL_ATTACH_TAG(txn, who->entity, name);
    }
    if (subject == SHIELD) {
        PAWL_TRY(pawl_txn_enable(txn, who->entity, name));
        return PAWL_WRITE(txn, who->entity, Shield, &(Shield){value.until});
    }
    const Burning burning = camp_burning(game, &value);
    PAWL_TRY(PAWL_ATTACH(txn, who->entity, Burning, &burning));
    return pawl_txn_set_text(txn, who->entity, "Burning.cause", camp_cause(value.cause_length));
}

static uint64_t serial_for(const camp_state *state, const folk *who) {
    return state->deeds * FOLKS + (uint64_t)(who - state->folks);
}

static pawl_status change_folk(camp *game, pawl_txn *txn, camp_state *state, folk *who,
                               uint64_t tick) {
    const uint32_t choice = dice_below(&game->random, 10);
    if (who->entity.id == 0) {
        *who = (folk){.serial = serial_for(state, who), .effects[SHIELD].state = DISABLED};
        return PAWL_SPAWN(txn, "Camper", &who->entity,
                          PAWL_INITIAL_TEXT("Folk.name", camp_name(who->serial)));
    }
    if (choice == 0) {
        PAWL_TRY(pawl_txn_destroy(txn, who->entity));
        camp_destroy(state, who);
        return PAWL_OK;
    }
    for (uint32_t left = choice < 5 ? 1 + choice / 3 : 0; left > 0; left--) {
        PAWL_TRY(change_story(game, txn, who));
    }
    return choice >= 4 ? change_effect(game, txn, state, who, tick) : PAWL_OK;
}

static pawl_status change_some(camp *game, pawl_txn *txn, camp_state *state, uint64_t tick) {
    for (folk *who = state->folks; who < state->folks + FOLKS; who++) {
        PAWL_TRY(dice_one_in(&game->random, 3) ? change_folk(game, txn, state, who, tick)
                                               : PAWL_OK);
    }
    return PAWL_OK;
}

pawl_status camp_do_deed(camp *game, pawl_txn *txn, uint64_t tick) {
    static camp_state regretted;
    camp_state *state = NULL;
    pawl_savepoint savepoint;
    PAWL_TRY(begin_deed(game, txn, tick, &state));
    if (dice_one_in(&game->random, 4)) {
        regretted = *state;
        PAWL_TRY(pawl_txn_savepoint(txn, &savepoint));
        PAWL_TRY(change_some(game, txn, &regretted, tick));
        PAWL_TRY(pawl_txn_rollback_to(txn, savepoint));
    }
    return change_some(game, txn, state, tick);
}

static pawl_status act(pawl_context *context) {
    camp *game = context->user;
    PAWL_TRY(camp_do_deed(game, pawl_context_txn(context), context->tick));
    return dice_one_in(&game->random, 8) ? pawl_fail(PAWL_ABORTED, "on purpose") : PAWL_OK;
}

static bool queue_order(const camp *game, pawl_commands *commands, camp_order *order) {
    const Burning burning = camp_burning(game, &order->value);
    const char *cause = camp_cause(order->value.cause_length);
    const char *name = effect_names[order->subject];
    switch (order->verb) {
    case ORDERS_SPAWN:
        order->entity = PAWL_QUEUE_SPAWN(
            commands, "Camper", PAWL_INITIAL_TEXT("Folk.name", camp_name(order->serial)),
            PAWL_INITIAL_TEXT("Folk.story", cause), PAWL_INITIAL(Burning, &burning),
            PAWL_INITIAL_TEXT("Burning.cause", cause));
        return order->entity.id != 0;
    case ORDERS_DESTROY:
        return pawl_commands_destroy(commands, order->entity);
    case ORDERS_ATTACH:
        return pawl_commands_attach(commands, order->entity, name,
                                    order->subject == BURNING ? &burning : NULL,
                                    effect_sizes[order->subject]);
    default:
        return pawl_commands_detach(commands, order->entity, name);
    }
}

/* No system after this one spawns or destroys, so each order finds its folk. */
static pawl_status give_orders(pawl_context *context) {
    static const order_verb verbs[] = {ORDERS_DESTROY, ORDERS_ATTACH, ORDERS_ATTACH,
                                       ORDERS_ATTACH,  ORDERS_DETACH, ORDERS_DETACH};
    camp *game = context->user;
    camp_state *state = NULL;
    PAWL_TRY(begin_deed(game, pawl_context_txn(context), context->tick, &state));
    state->orders_tick = context->tick;
    for (size_t i = 0; i < FOLKS; i++) {
        const folk *who = &state->folks[i];
        camp_order *order = &state->orders[i];
        DEMAND(order->verb == ORDERS_NOTHING, "a system has had two turns in one tick");
        if (dice_one_in(&game->random, 3)) {
            *order =
                (camp_order){who->entity.id == 0 ? ORDERS_SPAWN : DICE_PICK(&game->random, verbs),
                             who->entity, serial_for(state, who)};
            order->subject =
                order->verb == ORDERS_SPAWN || dice_one_in(&game->random, 2) ? BURNING : STUNNED;
            order->value = random_effect(game, order->subject, context->tick);
            PAWL_TRY(queue_order(game, pawl_context_commands(context), order) ? PAWL_OK
                                                                              : PAWL_NO_MEMORY);
        }
    }
    return PAWL_OK;
}

static pawl_status end_effect(pawl_context *context, const pawl_firing *firing, effect subject) {
    camp_state *state = NULL;
    PAWL_TRY(begin_deed(context->user, pawl_context_txn(context), context->tick, &state));
    folk *who = state->folks;
    while (who < state->folks + FOLKS - 1 && who->entity.id != firing->timer.id) {
        who++;
    }
    const effect_value *value = &who->effects[subject];
    DEMAND(who->entity.id == firing->timer.id && value->state == ENABLED &&
               value->until == firing->due && firing->due <= (int64_t)context->tick,
           "the timer of %s of entity %" PRIu64 " fires early, or twice", effect_names[subject],
           firing->timer.id);
    camp_set_effect(state, who, subject,
                    subject == SHIELD ? (effect_value){DISABLED, value->until}
                                      : (effect_value){LACKED});
    tally(COMPONENTS_ENDED, 1);
    return PAWL_OK;
}

static pawl_status cool(pawl_context *context, const pawl_firing *firing) {
    return end_effect(context, firing, BURNING);
}

static pawl_status fade(pawl_context *context, const pawl_firing *firing) {
    return end_effect(context, firing, SHIELD);
}

static void check_loss(pawl_context *context, const news_item *expected, const Burning *lost) {
    const void *cause = NULL;
    DEMAND(expected->subject == STUNNED || lost->until == expected->lost.until,
           "a departure has the wrong value");
    if (expected->subject == BURNING) {
        DEMAND(lost->heat == camp_burning(context->user, &expected->lost).heat,
               "a lost heat was converted twice, or not at all");
        DEMAND_OK(pawl_context_lost_contents(context, &lost->cause, &cause));
        DEMAND(strcmp(cause, camp_cause(expected->lost.cause_length)) == 0,
               "a departure has the wrong contents");
    }
}

/* Takes the oldest item of the model's news about that entity and effect. */
static void hear(pawl_context *context, camp_state *state, effect subject,
                 const pawl_transition *heard) {
    news_item *item = state->news;
    news_item *end = state->news + state->news_count;
    while (item < end && (item->subject != subject || item->entity.id != heard->entity.id)) {
        item++;
    }
    DEMAND(item < end && (item->lost.state == ENABLED) == (heard->lost != NULL),
           "a transition of %s of entity %" PRIu64
           " never happened, or comes twice or out of order",
           effect_names[subject], heard->entity.id);
    if (heard->lost != NULL) {
        check_loss(context, item, heard->lost);
    }
    memmove(item, item + 1, (size_t)(end - item - 1) * sizeof *item);
    state->news_count--;
}

static pawl_status watch(pawl_context *context) {
    camp *game = context->user;
    camp_state *state = NULL;
    PAWL_TRY(begin_deed(game, pawl_context_txn(context), context->tick, &state));
    for (effect each = 0; each < EFFECTS; each++) {
        const pawl_transition *transitions = NULL;
        size_t count = 0;
        PAWL_TRY(pawl_context_transitions(context, effect_names[each], effect_sizes[each],
                                          &transitions, &count));
        for (size_t i = 0; i < count; i++) {
            hear(context, state, each, &transitions[i]);
        }
        tally(TRANSITIONS_HEARD, count);
    }
    DEMAND(state->news_count == 0, "a transition of %s of entity %" PRIu64 " was lost",
           effect_names[state->news[0].subject], state->news[0].entity.id);
    const bool stumbles =
        game->watcher_stumbles && game->watcher_has_run && dice_one_in(&game->random, 4);
    game->watcher_has_run = !stumbles;
    return stumbles ? pawl_fail(PAWL_ABORTED, "on purpose") : PAWL_OK;
}

static void on_failure(void *user, const pawl_failure *failure) {
    const camp *game = user;
    DEMAND(failure->status == PAWL_ABORTED || game->host.has_struck,
           "%s failed, which no fault explains: %s", failure->system, failure->message);
}

pawl_status camp_attach(camp *game) {
    static const pawl_timers burns = {.expiry = "Burning.until", .clock = PAWL_TICK_NUMBER};
    static const pawl_timers shields = {
        .expiry = "Shield.until", .clock = PAWL_TICK_NUMBER, .ends_component = true};
    const pawl_system systems[] = {
        {"act", .run = act},
        {"order", .run = give_orders},
        {"cool", .fire = cool, .timers = &burns, .writes = "Diary"},
        {"watch", .run = watch, .writes = "Diary", .transitions = "Burning, Shield, Stunned"},
        {"fade", .fire = fade, .timers = &shields, .writes = "Diary"},
    };
    const pawl_runtime_options options = {
        .user = game, .on_failure = on_failure, .profile_ticks = 2};
    game->watcher_has_run = false;
    PAWL_TRY(pawl_runtime_create(game->db, &options, &game->runtime));
    for (size_t i = 0; i < PAWL_COUNT(systems); i++) {
        pawl_system system = systems[i];
        system.user = game;
        system.dag = system.name; /* so that a failure skips no other */
        system.durability = dice_one_in(&game->random, 3) ? PAWL_IMMEDIATE : PAWL_DEFERRED;
        PAWL_TRY(pawl_runtime_add(game->runtime, &system));
    }
    return pawl_runtime_build(game->runtime);
}
