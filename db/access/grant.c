#include "db/access/grant.h"

OUT_OF_LINE pawl_status grant_explain_component(const access_grant *grant,
                                                const schema_component *component, bool write,
                                                bool own_rows) {
    if (!bits_have(write ? grant->declared.write : grant->declared.read, component->number)) {
        return FAIL(PAWL_DENIED, "system \"%s\" did not declare component \"%s\"; add it to `%s`",
                    grant->name, component->name, write ? "writes" : "reads");
    }
    if (UNLIKELY(grant->is_parallel) && !own_rows &&
        bits_have(grant->implied.write, component->number) &&
        component->storage == PAWL_TRANSIENT) {
        return FAIL(
            PAWL_DENIED,
            "parallel system \"%s\" writes component \"%s\" in place, so a chunk reaches it "
            "only through the columns of its own runs",
            grant->name, component->name);
    }
    return PAWL_OK;
}

pawl_status grant_check_archetype(const access_grant *grant, const db_schema *schema,
                                  const schema_archetype *archetype) {
    return bits_have(grant->declared.read, archetype_resource(schema, archetype))
               ? PAWL_OK
               : FAIL(PAWL_DENIED,
                      "system \"%s\" declared nothing of archetype \"%s\"; add one of its "
                      "components to `reads`",
                      grant->name, archetype->name);
}

pawl_status grant_check_lifetime(const access_grant *grant, const schema_archetype *archetype,
                                 bool spawning) {
    PAWL_TRY(archetype_check_mortal(archetype));
    return bits_have(spawning ? grant->spawns : grant->destroys, archetype->number)
               ? PAWL_OK
               : FAIL(PAWL_DENIED, "system \"%s\" did not declare archetype \"%s\"; add it to `%s`",
                      grant->name, archetype->name, spawning ? "spawns" : "destroys");
}
