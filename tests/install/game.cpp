// Opens, from C++, the world that examples/hello.c made.
#include <cstdio>
#include <pawl/pawl.h>

PAWL_DEFINE(Voyage, (float, miles));

static const pawl_component components[] = {
    PAWL_COMPONENT(Voyage, PAWL_SINGLE_VERSION, Voyage_fields)};
static const pawl_archetype archetypes[] = {PAWL_ARCHETYPE("Ship", "Voyage")};

static pawl_status print_ticks(const char *folder) {
    pawl_options options{};
    options.components = components;
    options.component_count = PAWL_COUNT(components);
    options.archetypes = archetypes;
    options.archetype_count = PAWL_COUNT(archetypes);
    pawl_db *db = nullptr;
    pawl_db_stats stats{};
    PAWL_TRY(pawl_db_open(folder, &options, &db));
    PAWL_TRY(pawl_db_get_stats(db, &stats));
    std::printf("%llu ticks\n", static_cast<unsigned long long>(stats.ticks));
    return pawl_db_close(db);
}

int main(int argc, char **argv) {
    if (argc != 2 || print_ticks(argv[1]) != PAWL_OK) {
        std::fprintf(stderr, "game: %s\n", pawl_last_error());
        return 1;
    }
}
