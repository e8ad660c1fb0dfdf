# `pawl sql`, and the same tables as a loadable extension for SQLite.

add_library(pawl_sql_tables STATIC
  tables/api.c
  tables/assign.c
  tables/attach.c
  tables/catalog.c
  tables/changes.c
  tables/decimal.c
  tables/declaration.c
  tables/elements.c
  tables/filters.c
  tables/json.c
  tables/module.c
  tables/plan.c
  tables/scan.c
  tables/update.c
  tables/values.c
  tables/world.c)
target_link_libraries(pawl_sql_tables PUBLIC pawl pawl_cli_text m)
# Only the header: the extension uses the SQLite of its host.
target_include_directories(pawl_sql_tables SYSTEM PUBLIC
  "$<TARGET_PROPERTY:pawl::sqlite3,INTERFACE_INCLUDE_DIRECTORIES>")

add_library(pawl_sqlite MODULE extension.c)
target_link_libraries(pawl_sqlite PRIVATE pawl_sql_tables)
# A host may have a libpawl of its own.
target_link_options(pawl_sqlite PRIVATE LINKER:--exclude-libs,ALL)
if(NOT PAWL_SANITIZE)
  target_link_options(pawl_sqlite PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(pawl_sqlite PROPERTIES PREFIX "")
set_target_properties(pawl_sql_tables pawl_sqlite PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  C_VISIBILITY_PRESET hidden)

target_sources(pawl-cli PRIVATE
  complete.c dot_commands.c results.c script.c session.c shell.c sql.c terminal.c)
target_link_libraries(pawl-cli PRIVATE pawl_sql_tables pawl_table pawl::sqlite3 pawl::edit)
