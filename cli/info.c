/* pawl info */
#include "cli/command.h"
#include "cli/figures.h"
#include "cli/text.h"

#include <inttypes.h>
#include <string.h>

enum { FLAG_JSON };

typedef struct {
    const pawl_archetype *declared;
    uint64_t entities;
    uint64_t entity_bytes; /* of one entity's components */
} ArchetypeInfo;

typedef struct {
    const pawl_component *declared;
    uint64_t entities; /* that have it, enabled or not */
} AttachableInfo;

typedef struct {
    pawl_recovery recovery;
    pawl_db_stats stats;
    ArchetypeInfo archetypes[PAWL_MAX_ARCHETYPES];
    size_t archetype_count;
    AttachableInfo attachables[PAWL_MAX_COMPONENTS];
    size_t attachable_count;
    bool is_cut; /* the tick after the whole ones */
    uint64_t waiting_events;
    uint64_t set_aside_events;
    uint64_t waiting_transition_bytes;
    uint64_t set_aside_transition_bytes;
} Info;

/* Adds up the sizes of the components in an archetype's `list`. One pass is enough, because that
 * list and the database's components are both sorted by name. */
static uint64_t measure_entity(const pawl_db *db, const char *list) {
    uint64_t bytes = 0;
    const pawl_component *component;
    for (size_t i = 0; *list != '\0' && (component = pawl_db_component(db, i)) != NULL; i++) {
        const size_t length = strcspn(list, ",");
        if (strlen(component->name) == length && strncmp(component->name, list, length) == 0) {
            bytes += component->size;
            list += length + (list[length] == ',');
        }
    }
    return bytes;
}

static pawl_status note_counter(void *user, const pawl_counter *counter) {
    Info *info = user;
    info->is_cut |= strcmp(counter->name, "cut_tick") == 0;
    return PAWL_OK;
}

static pawl_status note_queue(void *user, const pawl_stored_queue *queue) {
    Info *info = user;
    /* A departure takes several events, so their number would not be that of the transitions. */
    if (strcmp(queue->type, "pawl_transition") == 0) {
        *(queue->set_aside ? &info->set_aside_transition_bytes : &info->waiting_transition_bytes) +=
            queue->event_count * queue->event_size;
    } else {
        *(queue->set_aside ? &info->set_aside_events : &info->waiting_events) += queue->event_count;
    }
    return PAWL_OK;
}

static pawl_status count_attachables(const pawl_db *db, pawl_txn *txn, Info *info) {
    const pawl_component *component;
    for (size_t i = 0; (component = pawl_db_component(db, i)) != NULL; i++) {
        if (component->attachable) {
            uint64_t enabled = 0;
            uint64_t disabled = 0;
            PAWL_TRY(pawl_query_count(txn, &(pawl_query){.with = component->name}, &enabled));
            PAWL_TRY(pawl_query_count(txn, &(pawl_query){.disabled = component->name}, &disabled));
            info->attachables[info->attachable_count++] =
                (AttachableInfo){component, enabled + disabled};
        }
    }
    return PAWL_OK;
}

static pawl_status gather(pawl_db *db, Info *info) {
    PAWL_TRY(pawl_db_recovery(db, &info->recovery));
    PAWL_TRY(pawl_db_get_stats(db, &info->stats));
    PAWL_TRY(pawl_db_counters(db, note_counter, info));
    PAWL_TRY(pawl_db_stored_queues(db, note_queue, info));
    pawl_txn *txn = NULL;
    pawl_status status = pawl_txn_begin(db, &(pawl_txn_options){.read_only = true}, &txn);
    const pawl_archetype *declared;
    while (status == PAWL_OK && (declared = pawl_db_archetype(db, info->archetype_count)) != NULL) {
        ArchetypeInfo *archetype = &info->archetypes[info->archetype_count++];
        *archetype = (ArchetypeInfo){declared, 0, measure_entity(db, declared->components)};
        status =
            pawl_query_count(txn, &(pawl_query){.archetype = declared->name}, &archetype->entities);
    }
    if (status == PAWL_OK) {
        status = count_attachables(db, txn, info);
    }
    pawl_txn_rollback(txn);
    return status;
}

static void print_attachables(const Info *info) {
    FigureTable table = {.alignments = "lrrrl"};
    putchar('\n');
    figures_add(&table, "attachable\tentities\teach\tdata\tattaches to");
    for (size_t i = 0; i < info->attachable_count; i++) {
        const pawl_component *declared = info->attachables[i].declared;
        const uint64_t entities = info->attachables[i].entities;
        figures_add(&table, "%s\t%s\t%s\t%s\t%s", declared->name, count_figure(entities).text,
                    bytes_figure(declared->size).text, bytes_figure(entities * declared->size).text,
                    declared->attaches_to != NULL ? declared->attaches_to : "any archetype");
    }
    figures_print(&table);
}

static void print_for_people(const Info *info) {
    const pawl_db_stats *stats = &info->stats;
    const int64_t seconds = stats->game_time_ns / 1000000000;
    FigureTable facts = {.alignments = "ll"};
    figures_add(&facts, "entities\t%s", count_figure(stats->entities).text);
    figures_add(&facts, "ticks\t%s", count_figure(info->recovery.ticks_fenced).text);
    if (info->is_cut) {
        figures_add(&facts, "cut tick\t%s, which the game's next step will finish",
                    count_figure(info->recovery.ticks_fenced).text);
    }
    if (info->waiting_events + info->set_aside_events > 0) {
        figures_add(&facts, "events\t%s waiting, %s set aside; pawl dump shows them",
                    count_figure(info->waiting_events).text,
                    count_figure(info->set_aside_events).text);
    }
    if (info->waiting_transition_bytes + info->set_aside_transition_bytes > 0) {
        figures_add(&facts, "transitions\t%s waiting, %s set aside",
                    bytes_figure(info->waiting_transition_bytes).text,
                    bytes_figure(info->set_aside_transition_bytes).text);
    }
    figures_add(&facts, "game time\t%" PRId64 " h %02" PRId64 " min %02" PRId64 " s",
                seconds / 3600, seconds / 60 % 60, seconds % 60);
    figures_add(&facts, "last commit\t%s", count_figure(info->recovery.tsn.number).text);
    figures_add(&facts, "state\t%s",
                info->recovery.clean ? "closed cleanly" : "open in a game, or left by a crash");
    figures_add(&facts, "store\t%s", bytes_figure(stats->store_file_bytes).text);
    figures_add(&facts, "log\t%s, of which an open replays %s",
                bytes_figure(stats->log_file_bytes).text,
                bytes_figure(info->recovery.replayed_bytes).text);
    figures_add(&facts, "format\t%" PRIu32, info->recovery.format);
    figures_add(&facts, "schema\tversion %" PRIu32, info->recovery.schema_version);
    figures_print(&facts);

    putchar('\n');
    FigureTable table = {.alignments = "lrrrl"};
    figures_add(&table, "archetype\tentities\teach\tdata\tcomponents");
    for (size_t i = 0; i < info->archetype_count; i++) {
        const ArchetypeInfo *archetype = &info->archetypes[i];
        figures_add(&table, "%s\t%s\t%s\t%s\t%s", archetype->declared->name,
                    count_figure(archetype->entities).text,
                    bytes_figure(archetype->entity_bytes).text,
                    bytes_figure(archetype->entities * archetype->entity_bytes).text,
                    archetype->declared->components);
    }
    figures_print(&table);
    if (info->attachable_count > 0) {
        print_attachables(info);
    }
}

static void print_json(const Info *info) {
    const pawl_db_stats *stats = &info->stats;
    printf("{\"entities\":%" PRIu64 ",\"ticks\":%" PRIu64 ",\"game_time_ns\":%" PRId64
           ",\"tsn\":%" PRIu64 ",\"clean\":%s,\"store_bytes\":%" PRIu64 ",\"log_bytes\":%" PRIu64
           ",\"replayed_bytes\":%" PRIu64 ",\"format\":%" PRIu32 ",\"schema_version\":%" PRIu32,
           stats->entities, info->recovery.ticks_fenced, stats->game_time_ns,
           info->recovery.tsn.number, info->recovery.clean ? "true" : "false",
           stats->store_file_bytes, stats->log_file_bytes, info->recovery.replayed_bytes,
           info->recovery.format, info->recovery.schema_version);
    printf(",\"waiting_transition_bytes\":%" PRIu64 ",\"set_aside_transition_bytes\":%" PRIu64
           ",\"attachables\":[",
           info->waiting_transition_bytes, info->set_aside_transition_bytes);
    for (size_t i = 0; i < info->attachable_count; i++) {
        const AttachableInfo *attachable = &info->attachables[i];
        printf("%s{\"name\":\"%s\",\"entities\":%" PRIu64 ",\"entity_bytes\":%" PRIu32 "}",
               i > 0 ? "," : "", attachable->declared->name, attachable->entities,
               attachable->declared->size);
    }
    printf("],\"tick_is_cut\":%s,\"waiting_events\":%" PRIu64 ",\"set_aside_events\":%" PRIu64
           ",\"archetypes\":[",
           info->is_cut ? "true" : "false", info->waiting_events, info->set_aside_events);
    for (size_t i = 0; i < info->archetype_count; i++) {
        const ArchetypeInfo *archetype = &info->archetypes[i];
        printf("%s{\"name\":", i > 0 ? "," : "");
        write_json_string(stdout, archetype->declared->name, strlen(archetype->declared->name));
        printf(",\"entities\":%" PRIu64 ",\"entity_bytes\":%" PRIu64 ",\"components\":[",
               archetype->entities, archetype->entity_bytes);
        for (const char *list = archetype->declared->components; *list != '\0';) {
            const size_t length = strcspn(list, ",");
            write_json_string(stdout, list, length);
            list += length;
            if (*list == ',') {
                putchar(*list++);
            }
        }
        fputs("]}", stdout);
    }
    puts("]}");
}

static Outcome run_info(const Arguments *arguments) {
    pawl_options options = progress_options();
    options.read_only = true;
    pawl_db *db = NULL;
    if (pawl_db_open(arguments->operands[0], &options, &db) != PAWL_OK) {
        return report_last_error();
    }
    progress_end();
    Info info = {0};
    const Outcome outcome = gather(db, &info) == PAWL_OK ? OUTCOME_DONE : report_last_error();
    if (outcome == OUTCOME_DONE) {
        (arguments->flags[FLAG_JSON] != NULL ? print_json : print_for_people)(&info);
    }
    return pawl_db_close(db) == PAWL_OK ? outcome : report_last_error();
}

const Command info_command = {
    .name = "info",
    .operands = "DIR",
    .summary = "Show a world's entities, sizes, tick and format",
    .details = "Describes the world's last durable state. It works beside a running game, and\n"
               "changes nothing.",
    .example = "pawl info world",
    .flags = {[FLAG_JSON] = {"json", NULL, "print one JSON object, with exact numbers"}},
    .run = run_info};
