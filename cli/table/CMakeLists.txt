# The tolerant reader of tables, which `pawl import` and the arena share.

pawl_find(csv csv.h libcsv-dev SKIPS pawl-arena)
if(TARGET pawl::csv)
  add_library(pawl_table STATIC cell.c columns.c lines.c number.c rows.c table.c)
  target_include_directories(pawl_table PUBLIC .)
  target_compile_definitions(pawl_table PRIVATE _GNU_SOURCE)
  target_link_libraries(pawl_table PUBLIC pawl::csv PRIVATE pawl::utf8proc)
endif()
