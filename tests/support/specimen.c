#include "specimen.h"

static const pawl_field stats_fields[] = {PAWL_FIELD_WITH(Stats, name, PAWL_UNIQUE),
                                          PAWL_FIELD_WITH(Stats, level, PAWL_INDEXED),
                                          PAWL_FIELD(Stats, speed)};
static const pawl_field wide_fields[] = {
    PAWL_FIELD(Wide, i8),         PAWL_FIELD(Wide, i16),   PAWL_FIELD(Wide, u8),
    PAWL_FIELD(Wide, u16),        PAWL_FIELD(Wide, u32),   PAWL_FIELD(Wide, i64),
    PAWL_FIELD(Wide, u64),        PAWL_FIELD(Wide, f32),   PAWL_FIELD(Wide, flag),
    PAWL_BYTES_FIELD(Wide, blob), PAWL_FIELD(Wide, reals), PAWL_FIELD(Wide, trio)};
static const pawl_field loose_fields[] = {PAWL_FIELD(Loose, note), PAWL_FIELD(Loose, lit)};
static const pawl_field bond_fields[] = {PAWL_FIELD_WITH(Bond, owner, PAWL_CASCADE),
                                         PAWL_FIELD(Bond, rival)};
static const pawl_field scratch_fields[] = {PAWL_FIELD(Scratch, level)};

pawl_options specimen_schema(void) {
    static const pawl_component components[] = {
        PAWL_COMPONENT(Stats, PAWL_VERSIONED, stats_fields),
        PAWL_COMPONENT(Wide, PAWL_COMMIT_ONLY, wide_fields),
        PAWL_COMPONENT(Loose, PAWL_SINGLE_VERSION, loose_fields),
        PAWL_COMPONENT(Bond, PAWL_VERSIONED, bond_fields),
        PAWL_COMPONENT(Scratch, PAWL_TRANSIENT, scratch_fields)};
    static const pawl_archetype archetypes[] = {
        PAWL_ARCHETYPE("Thing", "Stats, Wide, Loose, Bond, Scratch"),
        PAWL_ARCHETYPE("Hero", "Stats")};
    return (pawl_options){.components = components,
                          .component_count = PAWL_COUNT(components),
                          .archetypes = archetypes,
                          .archetype_count = PAWL_COUNT(archetypes),
                          .log_segment_bytes = 64 << 10};
}

const char specimen_json[] =
    "{\"components\":[\n"
    "  {\"name\":\"Bond\",\"mode\":\"versioned\",\"fields\":[\n"
    "    {\"name\":\"owner\",\"type\":\"link\",\"cascade\":true},\n"
    "    {\"name\":\"rival\",\"type\":\"link\"}]},\n"
    "  {\"name\":\"Loose\",\"mode\":\"single_version\",\"fields\":[\n"
    "    {\"name\":\"note\",\"type\":\"text\",\"size\":4},\n"
    "    {\"name\":\"lit\",\"type\":\"bool\"}]},\n"
    "  {\"name\":\"Scratch\",\"mode\":\"transient\",\"fields\":[\n"
    "    {\"name\":\"level\",\"type\":\"u32\"}]},\n"
    "  {\"name\":\"Stats\",\"mode\":\"versioned\",\"fields\":[\n"
    "    {\"name\":\"name\",\"type\":\"text\",\"size\":16,\"index\":\"unique\"},\n"
    "    {\"name\":\"level\",\"type\":\"i32\",\"index\":\"range\"},\n"
    "    {\"name\":\"speed\",\"type\":\"f64\"}]},\n"
    "  {\"name\":\"Wide\",\"mode\":\"commit_only\",\"fields\":[\n"
    "    {\"name\":\"i8\",\"type\":\"i8\"},\n"
    "    {\"name\":\"i16\",\"type\":\"i16\"},\n"
    "    {\"name\":\"u8\",\"type\":\"u8\"},\n"
    "    {\"name\":\"u16\",\"type\":\"u16\"},\n"
    "    {\"name\":\"u32\",\"type\":\"u32\"},\n"
    "    {\"name\":\"i64\",\"type\":\"i64\"},\n"
    "    {\"name\":\"u64\",\"type\":\"u64\"},\n"
    "    {\"name\":\"f32\",\"type\":\"f32\"},\n"
    "    {\"name\":\"flag\",\"type\":\"bool\"},\n"
    "    {\"name\":\"blob\",\"type\":\"bytes\",\"size\":3},\n"
    "    {\"name\":\"reals\",\"type\":\"f64\",\"count\":2},\n"
    "    {\"name\":\"trio\",\"type\":\"i16\",\"count\":3}]}],\n"
    " \"archetypes\":[\n"
    "  {\"name\":\"Hero\",\"components\":[\"Stats\"]},\n"
    "  {\"name\":\"Thing\",\"components\":[\"Bond\",\"Loose\",\"Scratch\",\"Stats\",\"Wide\"]}]}\n";
