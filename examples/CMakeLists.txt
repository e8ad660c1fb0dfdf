add_executable(pawl-hello hello.c)
target_link_libraries(pawl-hello PRIVATE pawl)

pawl_find(csv csv.h libcsv-dev SKIPS pawl-arena)
if(NOT TARGET pawl::csv)
  return()
endif()

add_library(pawl_table STATIC table/lines.c table/number.c table/table.c)
target_include_directories(pawl_table PUBLIC table)
target_compile_definitions(pawl_table PRIVATE _GNU_SOURCE)
target_link_libraries(pawl_table PRIVATE pawl::csv)

add_executable(pawl-arena
  arena/combat.c
  arena/items.c
  arena/main.c
  arena/movement.c
  arena/options.c
  arena/populate.c
  arena/report.c
  arena/schema.c
  arena/spawns.c
  arena/trade.c
  arena/world.c)
target_compile_definitions(pawl-arena PRIVATE _GNU_SOURCE)
target_link_libraries(pawl-arena PRIVATE pawl pawl_table)
