#include "fuzz/systems.h"

#include "fuzz/extras.h"
#include "fuzz/space.h"

#include <string.h>

enum { QUEUE_CAPACITY = 4, WISH_TEXT_BYTES = 3 };

/* The request and the answer. It has padding after its text. */
typedef struct Wish {
    char text[WISH_TEXT_BYTES];
    uint64_t sequence;
} Wish;

static const char wish_text[] = "a";

/* Once a destroy is queued, no claim of it succeeds. */
static void queue_destroy(caller *calling, pawl_commands *commands) {
    const pawl_entity entity = take_entity(calling);
    if (take_rarely(calling->from, 2) ? pawl_commands_claim(commands, entity)
                                      : pawl_commands_destroy(commands, entity)) {
        CHECK(!take_rarely(calling->from, 2) || !pawl_commands_claim(commands, entity));
    }
}

/* An event is a number and its complement. */
static void use_queue(caller *calling, pawl_context *context) {
    pawl_writer *writer = NULL;
    const Timer *events = NULL;
    size_t count = 0;
    if (take_rarely(calling->from, 2)) {
        plausible(PAWL_WRITER(context, calling->queue, Timer, &writer));
        for (int64_t left = take_below(calling->from, 2 * (size_t)QUEUE_CAPACITY); left > 0;
             left--) {
            PAWL_PUSH(writer, Timer, &(Timer){left, ~left});
        }
    } else if (plausible(PAWL_BORROW(context, calling->queue, Timer, &events, &count)) == PAWL_OK) {
        CHECK(count <= QUEUE_CAPACITY && (events != NULL) == (count > 0));
        for (size_t i = 0; i < count; i++) {
            CHECK(events[i].period == ~events[i].expiry);
        }
    }
}

static void queue_command(caller *calling, pawl_commands *commands) {
    if (has_extras() && !take_rarely(calling->from, 3)) {
        extras_queue_command(calling, commands);
        return;
    }
    if (take_rarely(calling->from, 3)) {
        queue_destroy(calling, commands);
        return;
    }
    pawl_entity entities[3];
    const size_t count = 1 + take_below(calling->from, PAWL_COUNT(entities));
    const spawn_arguments *spawn = take_spawn(calling, 1);
    const size_t queued = pawl_commands_spawn_many(commands, spawn->archetype, spawn->values,
                                                   spawn->value_count, count, entities, count);
    CHECK(queued == 0 || queued == count);
    if (queued > 0) {
        remember(calling, entities[0]);
    }
}

static void run_side_txn(caller *calling, pawl_context *context) {
    const pawl_txn_options options = take_txn_options(calling->from);
    open_txn side = {0};
    if (plausible(pawl_context_begin_side(context, &options, &side.txn)) != PAWL_OK) {
        return;
    }
    call_on(calling, &side);
    /* One left open is the runtime's to roll back. */
    if (!take_rarely(calling->from, 16)) {
        plausible(pawl_txn_commit(side.txn, NULL));
    }
}

static pawl_status act(pawl_context *context) {
    caller *calling = context->user;
    open_txn own = {.txn = pawl_context_txn(context)};
    for (;;) {
        const uint32_t choice = take_below(calling->from, 16);
        if (choice < 4) {
            return PAWL_OK;
        }
        if (choice < 9) {
            call_on(calling, &own);
        } else if (choice == 12 && calling->queue != NULL) {
            use_queue(calling, context);
        } else if (choice < 13) {
            queue_command(calling, pawl_context_commands(context));
        } else if (choice == 13) {
            run_side_txn(calling, context);
        } else if (choice == 14) {
            CHECK(pawl_txn_commit(own.txn, NULL) == PAWL_MISUSE);
            call_on_grid(calling, context);
        } else {
            return pawl_fail(PAWL_ABORTED, "the input says so");
        }
    }
}

static pawl_status act_on_run(pawl_context *context, pawl_run *run) {
    caller *calling = context->user;
    if (take_rarely(calling->from, 2)) {
        write_column(calling, run, take_rarely(calling->from, 2) ? ITEM : POSITION);
    }
    return act(context);
}

static pawl_status act_on_firing(pawl_context *context, const pawl_firing *firing) {
    Timer timer;
    CHECK_OK(PAWL_READ(pawl_context_txn(context), firing->timer, Timer, &timer));
    CHECK(timer.expiry == firing->due);
    remember(context->user, firing->timer);
    return act(context);
}

static pawl_status act_on_ending(pawl_context *context, const pawl_firing *firing) {
    CHECK(firing->due <= (int64_t)context->tick);
    remember(context->user, firing->timer);
    return act(context);
}

/* Answers with rubbish in the padding and after the text. */
static pawl_status act_on_request(pawl_context *context, const pawl_request *request) {
    caller *calling = context->user;
    const Wish *wish = request->value;
    CHECK(wish->sequence == request->ticket.sequence && wish->sequence > calling->last_handled);
    calling->last_handled = wish->sequence;
    if (take_rarely(calling->from, 2)) {
        Wish answer;
        memset(&answer, 0xff, sizeof answer);
        memcpy(answer.text, wish_text, sizeof wish_text);
        answer.sequence = wish->sequence;
        plausible(PAWL_ANSWER(pawl_context_clients(context), request->ticket, Wish, &answer));
    }
    return act(context);
}

/* The hub has no views, so every item of a frame is a reply. */
static void check_replies(const uint8_t *item, const uint8_t *end) {
    enum { SEQUENCE_AT = 1, KIND_AT = 17, SIZE_AT = 20, BYTES_AT = 24 };
    for (uint32_t size = 0; item < end; item += BYTES_AT + size) {
        uint8_t clean[sizeof(Wish)] = {0};
        memcpy(clean, wish_text, sizeof wish_text);
        memcpy(clean + offsetof(Wish, sequence), item + SEQUENCE_AT, sizeof(uint64_t));
        memcpy(&size, item + SIZE_AT, sizeof size);
        CHECK(item[0] == PAWL_ITEM_REPLY);
        CHECK(item[KIND_AT] != PAWL_REPLY_ANSWER ||
              (size == sizeof clean && memcmp(item + BYTES_AT, clean, size) == 0));
    }
}

void act_as_client(caller *calling) {
    enum { FRAME_ITEMS_AT = 38 };
    static uint8_t bytes[1 << 16];
    size_t taken = 0;
    if (calling->hub == NULL) {
        return;
    }
    if (calling->client.id == 0) {
        CHECK_OK(pawl_hub_join(calling->hub, NULL, 0, &calling->client));
    }
    CHECK_OK(pawl_hub_take(calling->hub, calling->client, bytes, sizeof bytes, &taken));
    uint32_t size = 0;
    for (const uint8_t *message = bytes; message < bytes + taken; message += size) {
        memcpy(&size, message, sizeof size);
        if (message[sizeof size] == PAWL_MESSAGE_FRAME) {
            check_replies(message + FRAME_ITEMS_AT, message + size);
        }
    }
    for (uint32_t left = take_below(calling->from, 4); left > 0; left--) {
        const Wish wish = {.sequence = ++calling->requests_sent};
        plausible(
            pawl_hub_submit(calling->hub, calling->client, 0, wish.sequence, &wish, sizeof wish));
    }
}

static pawl_role admit(void *user, const void *credentials, size_t size, uint64_t *account) {
    (void)user;
    (void)credentials;
    *account = size;
    return PAWL_PLAYER;
}

static pawl_status act_first(pawl_context *context, bool world_is_new) {
    (void)world_is_new;
    return act(context);
}

static void take_access(input *from, pawl_system *system) {
    static const char *const components[] = {NULL, "Item Timer", "Position Scratch",
                                             "Wallet Stock"};
    static const char *const archetypes[] = {NULL, "Loot", "Alarm", "Alarm Loot Player"};
    const uint32_t choice = take_below(from, 256);
    system->reads = components[choice % 4];
    system->writes = components[choice / 4 % 4];
    system->spawns = archetypes[choice / 16 % 4];
    system->destroys = archetypes[choice / 64];
}

static void add_system(caller *calling, pawl_runtime *runtime, uint32_t number) {
    static const char *const names[] = {"First", "Second", "Third"};
    static const pawl_query queries[] = {
        {.writes = "Position"},
        {.writes = "Item Position"},
        {.writes = "Item", .order_by = "Item.weight"},
        {.reads = "Wallet", .writes = "Position", .order_by = "Position.x", .limit = 3}};
    input *from = calling->from;
    const pawl_txn_options options = take_txn_options(from);
    const uint32_t parts = take_below(from, 256);
    const pawl_timers timers = {.expiry = "Timer.expiry",
                                .period = (parts & 4) != 0 ? NULL : "Timer.period",
                                .clock = take_below(from, 3),
                                .max_per_tick = 4,
                                .skip_missed = (parts & 8) != 0};
    pawl_system system = {.name = names[number],
                          .user = calling,
                          .after = (parts & 48) == 48 ? TAKE_FROM(from, names) : NULL,
                          .divisor = parts / 64,
                          .durability = options.durability,
                          .discipline = options.discipline};
    if (parts % 4 == 0) {
        system.run = act;
        system.chunks = parts / 4 % 4;
    } else if (parts % 4 == 1) {
        system.fire = act_on_firing;
        system.timers = &timers;
    } else {
        system.each = act_on_run;
        system.query = &TAKE_FROM(from, queries);
        system.parallel = (parts & 4) != 0;
        system.changed = (parts & 8) != 0 ? "Position" : NULL;
        if (parts % 4 == 3 && (parts & 24) == 16) {
            system.tiers = take_below(from, 1U << PAWL_TIERS);
            system.amortize = take_below(from, 4);
        }
    }
    if (take_rarely(from, 2)) {
        take_access(from, &system);
    }
    if (calling->queue != NULL) {
        system.emits = number == 0 ? "Chimes" : NULL;
        system.consumes = number > 0 ? "Chimes" : NULL;
    }
    plausible(pawl_runtime_add(runtime, &system));
}

static void add_requests(caller *calling, pawl_runtime *runtime) {
    static const pawl_field fields[] = {PAWL_FIELD(Wish, text), PAWL_FIELD(Wish, sequence)};
    static const pawl_request_type request = PAWL_REQUEST(Wish, fields, .burst = 8);
    static const pawl_answer_type answer = PAWL_ANSWER_TYPE(Wish, fields);
    const pawl_hub_options options = {.admit = admit,
                                      .requests = &request,
                                      .request_count = 1,
                                      .max_clients = 1,
                                      .sends_early = true,
                                      .answers = &answer,
                                      .answer_count = 1};
    pawl_system system = {.name = "Serve", .user = calling, PAWL_HANDLER(Wish, act_on_request)};
    if (take_rarely(calling->from, 2)) {
        take_access(calling->from, &system);
    }
    system.emits = calling->queue != NULL ? "Chimes" : NULL;
    CHECK_OK(pawl_runtime_open_hub(runtime, &options, &calling->hub));
    plausible(pawl_runtime_add(runtime, &system));
}

static void add_extra_systems(caller *calling, pawl_runtime *runtime) {
    static const pawl_timers timers[] = {
        {.expiry = "Burning.until", .clock = PAWL_TICK_NUMBER, .max_per_tick = 4},
        {.expiry = "Rank.until",
         .clock = PAWL_TICK_NUMBER,
         .max_per_tick = 4,
         .ends_component = true}};
    if (!take_rarely(calling->from, 4)) {
        extras_add_watcher(runtime);
    }
    CHECK_OK(
        pawl_runtime_add(runtime, &(pawl_system){.name = "End",
                                                 .user = calling,
                                                 .fire = act_on_ending,
                                                 .timers = &TAKE_FROM(calling->from, timers),
                                                 .writes = "Burning Journal Rank Stunned Zoning"}));
}

pawl_runtime *take_runtime(caller *calling, pawl_db *db) {
    const uint32_t parts = take_below(calling->from, 256);
    const pawl_runtime_options options = {.user = calling,
                                          .on_first_tick = (parts & 1) != 0 ? act_first : NULL,
                                          .on_shutdown = (parts & 2) != 0 ? act : NULL,
                                          .strict = (parts & 4) != 0,
                                          .wait_for_fence = (parts & 8) != 0,
                                          .fence_interval = parts / 16 % 4,
                                          .command_limit = parts / 64 * 2,
                                          .profile_ticks = 2};
    pawl_runtime *runtime = NULL;
    CHECK_OK(pawl_runtime_create(db, &options, &runtime));
    const uint32_t extras = take_below(calling->from, 256);
    calling->queue = NULL;
    calling->hub = NULL;
    calling->client = (pawl_client){0};
    if ((extras & 64) != 0) {
        pawl_queue_options chimes = PAWL_QUEUE("Chimes", Timer, QUEUE_CAPACITY);
        chimes.drops_oldest = (extras & 32) != 0;
        CHECK_OK(pawl_runtime_add_queue(runtime, &chimes, &calling->queue));
    }
    if ((extras & 128) != 0) {
        add_requests(calling, runtime);
    }
    for (uint32_t i = 0; i <= extras % 3; i++) {
        add_system(calling, runtime, i);
    }
    if (has_extras()) {
        add_extra_systems(calling, runtime);
    }
    if (plausible(pawl_runtime_build(runtime)) != PAWL_OK) {
        CHECK_OK(pawl_runtime_destroy(runtime));
        return NULL;
    }
    return runtime;
}
