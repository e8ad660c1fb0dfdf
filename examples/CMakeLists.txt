add_executable(pawl-hello hello.c)
target_link_libraries(pawl-hello PRIVATE pawl)
add_subdirectory(auction)

if(TARGET pawl_client)
  add_executable(pawl-arena-client
    arena/client/bots.c
    arena/client/mailbox.c
    arena/client/main.c
    arena/client/person.c
    arena/client/surroundings.c
    arena/client/terminal.c
    arena/process.c)
  target_compile_definitions(pawl-arena-client PRIVATE _GNU_SOURCE)
  target_link_libraries(pawl-arena-client PRIVATE pawl_client)
endif()

if(NOT TARGET pawl_table)
  return()
endif()

add_executable(pawl-arena
  arena/combat.c
  arena/guests.c
  arena/items.c
  arena/mail.c
  arena/main.c
  arena/movement.c
  arena/options.c
  arena/populate.c
  arena/process.c
  arena/report.c
  arena/schema.c
  arena/spawns.c
  arena/trade.c
  arena/world.c)
target_compile_definitions(pawl-arena PRIVATE _GNU_SOURCE)
target_link_libraries(pawl-arena PRIVATE pawl pawl_table)
if(TARGET pawl_server)
  target_compile_definitions(pawl-arena PRIVATE ARENA_HAS_SERVER)
  target_link_libraries(pawl-arena PRIVATE pawl_server)
endif()
