#include "cli/data/dump_queues.h"

#include "cli/data/values.h"
#include "cli/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* An event's line, with two digits for each byte, must be short enough to be read back. So a larger
 * event takes several lines. */
enum { LINE_EVENT_BYTES = 64 << 10, MAX_EVENT_BYTES = 1 << 30 };

typedef struct {
    FILE *file;
    uint64_t events;
} QueueWriter;

/* The part of an event that its line holds from `offset` on. */
static pawl_field event_part(size_t event_size, size_t offset) {
    const size_t left = event_size - offset;
    return (pawl_field){.name = "event",
                        .type = PAWL_BYTES,
                        .size = (uint32_t)(left < LINE_EVENT_BYTES ? left : LINE_EVENT_BYTES)};
}

static pawl_status write_queue(void *user, const pawl_stored_queue *queue) {
    QueueWriter *writer = user;
    FILE *file = writer->file;
    fprintf(file, "{\"queue\":\"%s\",\"type\":", queue->name);
    write_json_string(file, queue->type, strlen(queue->type));
    fprintf(file, ",\"event_size\":%zu,\"events\":%zu,\"set_aside\":%s,\"consumers\":[",
            queue->event_size, queue->event_count, queue->set_aside ? "true" : "false");
    for (size_t i = 0; i < queue->consumer_count; i++) {
        const pawl_stored_consumer *consumer = &queue->consumers[i];
        fprintf(file, "%s{\"name\":\"%s\",\"taken\":%zu,\"failures\":%" PRIu32 "}",
                i > 0 ? "," : "", consumer->name, consumer->taken, consumer->failures);
    }
    fputs("]}\n", file);
    for (size_t at = 0; at < queue->event_count * queue->event_size;) {
        const pawl_field part = event_part(queue->event_size, at % queue->event_size);
        fputs("{\"event\":", file);
        value_write(file, &part, (const uint8_t *)queue->events + at, part.size);
        fputs("}\n", file);
        at += part.size;
    }
    writer->events += queue->event_count;
    return PAWL_OK;
}

pawl_status dump_write_queues(FILE *file, pawl_db *db, uint64_t *events) {
    QueueWriter writer = {file, 0};
    const pawl_status status = pawl_db_stored_queues(db, write_queue, &writer);
    *events += writer.events;
    return status;
}

/* It owns what `queue` points to, because the nodes of one line end with the next. */
typedef struct {
    Documents *documents;
    pawl_stored_queue queue;
    json_t *line; /* keeps the names alive */
    pawl_stored_consumer *consumers;
    size_t consumer_capacity;
    uint8_t *events;
    size_t event_capacity; /* in bytes */
} QueueReader;

static pawl_status read_name(const Documents *documents, const Node *node, const char **name) {
    PAWL_TRY(documents_expect(documents, node, JSON_STRING));
    *name = json_string_value(node->value);
    return PAWL_OK;
}

static pawl_status read_size(const Documents *documents, const Node *node, int64_t least,
                             size_t *size) {
    uint64_t number = 0;
    PAWL_TRY(documents_integer(documents, node, least, MAX_EVENT_BYTES, &number));
    *size = number;
    return PAWL_OK;
}

static pawl_status read_consumer(QueueReader *reader, const Node *object) {
    enum { NAME, TAKEN, FAILURES, KEYS };
    static const char *const keys[KEYS] = {"name", "taken", "failures"};
    const Documents *documents = reader->documents;
    const Node *members[KEYS];
    pawl_stored_consumer consumer = {0};
    size_t failures = 0;
    PAWL_TRY(documents_members(documents, object, "a consumer", keys, KEYS, KEYS, members));
    PAWL_TRY(read_name(documents, members[NAME], &consumer.name));
    PAWL_TRY(read_size(documents, members[TAKEN], 0, &consumer.taken));
    PAWL_TRY(read_size(documents, members[FAILURES], 0, &failures));
    consumer.failures = (uint32_t)failures;
    pawl_stored_consumer *consumers =
        reserve_elements(reader->consumers, &reader->consumer_capacity,
                         reader->queue.consumer_count + 1, sizeof *consumers);
    if (consumers == NULL) {
        return OUT_OF_MEMORY();
    }
    consumers[reader->queue.consumer_count++] = consumer;
    reader->queue.consumers = reader->consumers = consumers;
    return PAWL_OK;
}

static pawl_status read_heading(QueueReader *reader, const Node *object) {
    enum { NAME, TYPE, EVENT_SIZE, EVENTS, SET_ASIDE, CONSUMERS, KEYS };
    static const char *const keys[KEYS] = {"queue",  "type",      "event_size",
                                           "events", "set_aside", "consumers"};
    const Documents *documents = reader->documents;
    pawl_stored_queue *queue = &reader->queue;
    const Node *members[KEYS];
    PAWL_TRY(documents_members(documents, object, "a queue", keys, KEYS, KEYS, members));
    PAWL_TRY(read_name(documents, members[NAME], &queue->name));
    PAWL_TRY(read_name(documents, members[TYPE], &queue->type));
    PAWL_TRY(read_size(documents, members[EVENT_SIZE], 1, &queue->event_size));
    PAWL_TRY(read_size(documents, members[EVENTS], 0, &queue->event_count));
    if (!json_is_boolean(members[SET_ASIDE]->value)) {
        return REFUSE_AT(documents, members[SET_ASIDE]->text,
                         "\"set_aside\" must be true or false");
    }
    queue->set_aside = json_is_true(members[SET_ASIDE]->value);
    PAWL_TRY(documents_expect(documents, members[CONSUMERS], JSON_ARRAY));
    FOR_EACH_CHILD(consumer, members[CONSUMERS]) {
        PAWL_TRY(read_consumer(reader, consumer));
    }
    return PAWL_OK;
}

/* Memory grows with the lines that are there, and not with the number that the heading claims. */
static pawl_status read_events(QueueReader *reader) {
    static const char *const keys[] = {"event"};
    Documents *documents = reader->documents;
    pawl_stored_queue *queue = &reader->queue;
    for (size_t at = 0; at < queue->event_count * queue->event_size;) {
        const pawl_field part = event_part(queue->event_size, at % queue->event_size);
        const Node *object = NULL;
        const Node *member = NULL;
        PAWL_TRY(documents_next(documents, &object));
        if (object == NULL) {
            return REFUSE_AT(documents, NULL, "the dump is cut short in the events of a queue");
        }
        if (json_object_get(object->value, keys[0]) == NULL) {
            return REFUSE_AT(documents, object->text,
                             "queue %s should have %zu events, and has %zu; if you removed some, "
                             "correct its numbers",
                             cell_excerpt(queue->name).text, queue->event_count,
                             at / queue->event_size);
        }
        PAWL_TRY(documents_members(documents, object, "an event", keys, 1, 1, &member));
        uint8_t *events =
            reserve_elements(reader->events, &reader->event_capacity, at + part.size, 1);
        if (events == NULL) {
            return OUT_OF_MEMORY();
        }
        queue->events = reader->events = events;
        PAWL_TRY(value_from_node(&(Slot){.field = &part, .bytes = events + at, .size = part.size},
                                 documents, member, (ValueRules){0}));
        at += part.size;
    }
    return PAWL_OK;
}

static pawl_status read_queue(QueueReader *reader, const Node *object, pawl_builder *builder) {
    PAWL_TRY(read_heading(reader, object));
    PAWL_TRY(read_events(reader));
    const pawl_status status = pawl_builder_add_queue(builder, &reader->queue);
    return status == PAWL_INVALID ? REFUSE_AT(reader->documents, NULL, "%s", pawl_last_error())
                                  : status;
}

pawl_status dump_read_queue(Documents *documents, const Node *object, pawl_builder *builder,
                            uint64_t *events) {
    QueueReader reader = {.documents = documents, .line = json_incref(object->value)};
    const pawl_status status = read_queue(&reader, object, builder);
    *events += reader.queue.event_count;
    json_decref(reader.line);
    free(reader.consumers);
    free(reader.events);
    return status;
}
