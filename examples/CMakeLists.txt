add_executable(pawl-hello hello.c)
target_link_libraries(pawl-hello PRIVATE pawl)

if(NOT TARGET pawl_table)
  return()
endif()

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
