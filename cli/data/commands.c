/* The command lines of create, schema, dump, load and import. */
#include "cli/command.h"
#include "cli/data/dump.h"
#include "cli/data/import.h"
#include "cli/data/schema_form.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* Every command that reads a file has FLAG_ENCODING. Only import has the others. */
enum { FLAG_ENCODING, FLAG_DECIMAL, FLAG_IGNORE, FLAG_RAW };

#define ENCODING_FLAG \
    { "encoding", "NAME", "such as cp1252 (default: by byte-order mark, or UTF-8)" }

static Outcome outcome_of(pawl_status status) {
    progress_end();
    return status == PAWL_OK ? OUTCOME_DONE : report_last_error();
}

/* Opens a command's input file, or reports why it cannot. */
static Outcome open_input(const Arguments *arguments, const char *path, LineReader **lines) {
    const char *encoding = arguments->flags[FLAG_ENCODING];
    if (encoding != NULL && !lines_knows_encoding(encoding)) {
        return report_usage("--encoding \"%s\" is unknown; \"iconv -l\" lists the names", encoding);
    }
    *lines = lines_open(path, encoding);
    return *lines != NULL ? OUTCOME_DONE : report_failure("%s: %s", path, strerror(errno));
}

static pawl_status open_read_only(const char *path, pawl_db **db) {
    pawl_options options = progress_options();
    options.read_only = true;
    return pawl_db_open(path, &options, db);
}

/* Reports `status` and then closes the world, since closing may replace the error message. */
static Outcome close_world(pawl_db *db, pawl_status status) {
    const Outcome outcome = outcome_of(status);
    const pawl_status closed = pawl_db_close(db);
    return outcome == OUTCOME_DONE ? outcome_of(closed) : outcome;
}

static const char *entities_word(uint64_t count) {
    return count == 1 ? "entity" : "entities";
}

static pawl_status create_world(Documents *documents, Layout *layout, const char *path) {
    const pawl_options options = progress_options();
    const Node *object = NULL;
    pawl_builder *builder = NULL;
    PAWL_TRY(documents_next(documents, &object));
    if (object == NULL) {
        return REFUSE_AT(documents, NULL, "the file holds no schema");
    }
    PAWL_TRY(schema_form_read(layout, documents, object));
    PAWL_TRY(documents_next(documents, &object));
    if (object != NULL) {
        return REFUSE_AT(documents, object->text, "more follows the schema");
    }
    PAWL_TRY(schema_form_build(layout, documents, path, &options, &builder));
    return pawl_builder_finish(builder);
}

static Outcome run_create(const Arguments *arguments) {
    LineReader *lines = NULL;
    const Outcome opened = open_input(arguments, arguments->operands[1], &lines);
    if (opened != OUTCOME_DONE) {
        return opened;
    }
    Documents documents = documents_begin(lines);
    Layout layout = {0};
    const pawl_status status = create_world(&documents, &layout, arguments->operands[0]);
    layout_free(&layout);
    documents_end(&documents);
    return outcome_of(status);
}

static Outcome run_schema(const Arguments *arguments) {
    pawl_db *db = NULL;
    Layout layout = {0};
    pawl_status status = open_read_only(arguments->operands[0], &db);
    status = status == PAWL_OK ? layout_of_world(&layout, db) : status;
    if (status == PAWL_OK) {
        progress_end();
        schema_form_write(stdout, &layout, false);
        putchar('\n');
    }
    layout_free(&layout);
    return close_world(db, status);
}

static Outcome run_dump(const Arguments *arguments) {
    /* A line of progress would land between the lines of the dump. */
    const pawl_options options = isatty(STDOUT_FILENO) ? (pawl_options){0} : progress_options();
    pawl_db *db = NULL;
    const pawl_status status = open_read_only(arguments->operands[0], &db);
    progress_end();
    return close_world(db, status == PAWL_OK ? dump_write(stdout, db, &options) : status);
}

static Outcome run_load(const Arguments *arguments) {
    const pawl_options options = progress_options();
    LineReader *lines = NULL;
    const Outcome opened = open_input(arguments, arguments->operands[1], &lines);
    if (opened != OUTCOME_DONE) {
        return opened;
    }
    Documents documents = documents_begin(lines);
    uint64_t entities = 0;
    const Outcome outcome =
        outcome_of(dump_load(&documents, arguments->operands[0], &options, &entities));
    documents_end(&documents);
    if (outcome == OUTCOME_DONE) {
        printf("Loaded %" PRIu64 " %s.\n", entities, entities_word(entities));
    }
    return outcome;
}

static void print_list(const char *opening, const Cause *list) {
    if (list->text[0] != '\0') {
        printf("%s: %s\n", opening, list->text);
    }
}

static void print_import(const char *archetype, const ImportReport *report) {
    progress_end();
    printf("Imported %" PRIu64 " %s into %s.\n", report->entities, entities_word(report->entities),
           archetype);
    if (report->title_lines > 0) {
        printf("Lines skipped above the header: %" PRIu64 "\n", report->title_lines);
    }
    print_list("Passed over, since each row is a new entity", &report->passed_over);
    print_list("Not in the file, so zero", &report->zeroed);
    print_list("Not in the file, so disabled", &report->disabled);
    if (report->unguarded > 0) {
        printf("Apostrophes dropped before = + - or @, which --raw keeps: %" PRIu64 "\n",
               report->unguarded);
    }
}

static Outcome run_import(const Arguments *arguments) {
    pawl_options options = progress_options();
    /* The import is one transaction, whose size only memory should limit. */
    options.transaction_limit_bytes = UINT64_C(1) << 46;
    ImportRequest request = {.archetype = arguments->operands[1],
                             .ignored = arguments->flags[FLAG_IGNORE],
                             .raw = arguments->flags[FLAG_RAW] != NULL,
                             .options = &options};
    const char *mark = arguments->flags[FLAG_DECIMAL];
    if (mark != NULL) {
        if (strcmp(mark, "point") != 0 && strcmp(mark, "comma") != 0) {
            return report_usage("--decimal is point or comma, not \"%s\"", mark);
        }
        request.mark = strcmp(mark, "point") == 0 ? MARK_POINT : MARK_COMMA;
    }
    LineReader *lines = NULL;
    const Outcome opened = open_input(arguments, arguments->operands[2], &lines);
    if (opened != OUTCOME_DONE) {
        return opened;
    }
    pawl_db *db = NULL;
    if (pawl_db_open(arguments->operands[0], &options, &db) != PAWL_OK) {
        lines_close(lines);
        return report_last_error();
    }
    ImportReport report;
    const pawl_status status = import_file(db, lines, &request, &report);
    if (status == PAWL_OK) {
        print_import(request.archetype, &report);
    }
    return close_world(db, status);
}

const Command create_command = {
    .name = "create",
    .operands = "DIR SCHEMA.json",
    .summary = "Make an empty world from a schema",
    .details =
        "DIR must be missing or empty. Fields are laid out as a C compiler would, so a\n"
        "game with the same structs opens the world. \"-\" reads standard input.\n"
        "\n"
        "  {\"components\":[{\"name\":\"Stats\",\"mode\":\"versioned\",\"fields\":[\n"
        "      {\"name\":\"name\",\"type\":\"text\",\"size\":32,\"index\":\"unique\"},\n"
        "      {\"name\":\"level\",\"type\":\"i32\",\"index\":\"range\"}]}],\n"
        "   \"archetypes\":[{\"name\":\"Hero\",\"components\":[\"Stats\"]}]}\n"
        "\n"
        "Modes are versioned, single_version, commit_only and transient. Types are i8 to\n"
        "i64, u8 to u64, f32, f64, bool, link, text, bytes and struct. Text and bytes have\n"
        "any length, or a \"size\". A \"count\" makes any other an array, and \"list\":true\n"
        "a list. A struct has \"fields\", and an integer may name its \"values\". A link\n"
        "may have \"cascade\":true, and text \"caseless\":true. A component may have\n"
        "\"attachable\":true, \"singleton\":true and \"indexes\"; without fields it is a tag.",
    .example = "pawl create world schema.json",
    .flags = {[FLAG_ENCODING] = ENCODING_FLAG},
    .run = run_create};

const Command schema_command = {
    .name = "schema",
    .operands = "DIR",
    .summary = "Print a world's schema as JSON",
    .details = "The form is the one that `pawl create` reads. It works beside a running game.",
    .example = "pawl schema world > schema.json",
    .run = run_schema};

const Command dump_command = {
    .name = "dump",
    .operands = "DIR",
    .summary = "Print a whole world as JSON Lines",
    .details = "The first line has the schema and the clocks, each entity has a line with its\n"
               "id, and the last line counts them. It works beside a running game, and gives\n"
               "one durable state. `pawl load` makes the same world from it.",
    .example = "pawl dump world > world.jsonl",
    .run = run_dump};

const Command load_command = {
    .name = "load",
    .operands = "DIR FILE",
    .summary = "Make a new world from a dump",
    .details = "DIR must be missing or empty. The world gets the dump's schema, ids, clocks and\n"
               "state hash. A dump that is cut short is refused, and a load that fails leaves\n"
               "nothing. \"-\" reads standard input.",
    .example = "pawl load copy world.jsonl",
    .flags = {[FLAG_ENCODING] = ENCODING_FLAG},
    .run = run_load};

const Command import_command = {
    .name = "import",
    .operands = "DIR ARCHETYPE FILE",
    .summary = "Add an entity for each row of CSV or JSON Lines",
    .details = "All rows are added, or none, to a world that no game has open. A heading or key\n"
               "is Component_field, or just the field where that is unambiguous. A field that\n"
               "the file lacks is zero, and a component that a row leaves empty is disabled.\n"
               "Delimiters, decimal commas and titles are detected; what stays ambiguous is\n"
               "refused by line and column. \"-\" reads standard input.",
    .example = "pawl import world Hero heroes.csv",
    .flags = {[FLAG_ENCODING] = ENCODING_FLAG,
              [FLAG_DECIMAL] = {"decimal", "MARK", "point or comma: how to read 1.234 and 1,234"},
              [FLAG_IGNORE] = {"ignore", "COLUMNS", "headings or column numbers to skip, as a,b,3"},
              [FLAG_RAW] = {"raw", NULL, "keep an apostrophe before = + - or @ in CSV"}},
    .run = run_import};
