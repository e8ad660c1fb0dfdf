# create, schema, dump, load and import. The fuzzers link all but their command lines.

add_library(pawl_cli_data STATIC
  documents.c
  draft.c
  dump_load.c
  dump_queues.c
  dump_write.c
  import.c
  importer.c
  layout.c
  schema_fields.c
  schema_read.c
  schema_words.c
  schema_write.c
  status.c
  values_read.c
  values_write.c)
target_include_directories(pawl_cli_data PUBLIC "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(pawl_cli_data PUBLIC pawl_cli_text pawl_table pawl::jansson m)

target_sources(pawl-cli PRIVATE commands.c)
target_link_libraries(pawl-cli PRIVATE pawl_cli_data)
