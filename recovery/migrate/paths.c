#include "recovery/migrate/paths.h"

found_path path_find(const schema_component *component, const char *path) {
    const schema_field *field = component_field(component, name_of(path));
    if (field != NULL) {
        return (found_path){PATH_FIELD, field, 1};
    }
    found_path found = {0};
    for (uint32_t i = 0; i < component->field_count; i++) {
        field = &component->fields[i];
        if (name_is_within(field->name, path)) {
            found =
                (found_path){PATH_STRUCT, found.count > 0 ? found.field : field, found.count + 1};
        } else if (name_is_within(path, field->name) && field->element != NULL) {
            return path_find(field->element, path);
        } else if (name_is_within(path, field->name) &&
                   name_search(name_of(path + strlen(field->name) + 1), field->values,
                               field->value_count, sizeof *field->values) != NULL) {
            return (found_path){PATH_ENUM_VALUE, field, 1};
        }
    }
    return found;
}
