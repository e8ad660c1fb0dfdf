# Every test_*.c is one cmocka program and one CTest test. Their folders mirror the source's,
# and support/ holds what they share.

set(PAWL_TEST_TIMEOUT_S 300 CACHE STRING "Seconds that one test program may take")

get_directory_property(options COMPILE_OPTIONS)
list(REMOVE_ITEM options ${pawl_strict_options})
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${options}")

# Before the lines below, which let a test reach into the library.
add_subdirectory(released)
add_executable(pawl-growth growth/growth.c)
target_link_libraries(pawl-growth PRIVATE pawl)

add_compile_definitions("PAWL_BIN_DIR=\"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}\"")
include_directories(.)
link_libraries(pawl_private pawl::cmocka)

# Appends the targets of `folder`, and of the folders below it, to the list named `result`.
function(pawl_collect_targets folder result)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  get_directory_property(children DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    pawl_collect_targets("${child}" ${result})
  endforeach()
  set(${result} ${${result}} ${targets} PARENT_SCOPE)
endfunction()

# What the tests run or load.
set(programs "")
if(pawl_has_examples)
  pawl_collect_targets("${PROJECT_SOURCE_DIR}/examples" programs)
endif()
foreach(program pawl-cli pawl_sqlite)
  if(TARGET ${program})
    list(APPEND programs ${program})
  endif()
endforeach()

set(test_libraries pawl_internal)
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
if(support_sources)
  add_library(pawl_test_support STATIC ${support_sources})
  list(PREPEND test_libraries pawl_test_support)
endif()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS test_*.c)
if(TARGET pawl-cli)
  add_library(pawl_sql_test_support STATIC cli/sql/connection.c cli/sql/zoo.c)
  target_compile_definitions(pawl_sql_test_support PUBLIC
    "PAWL_EXTENSION=\"$<TARGET_FILE:pawl_sqlite>\""
    "PAWL_EXTENSION_IS_SANITIZED=$<BOOL:${PAWL_SANITIZE}>")
  target_link_libraries(pawl_sql_test_support PUBLIC
    ${test_libraries} pawl_sql_tables pawl::sqlite3)
else()
  list(FILTER test_sources EXCLUDE REGEX "/test_(cli|sql)[^/]*$")
endif()
if(TARGET pawl_server)
  add_library(pawl_net_test_support STATIC net/inn.c net/message.c net/town.c)
  # The tests' copy of the engine comes first, and so serves the server too.
  target_link_libraries(pawl_net_test_support PUBLIC ${test_libraries} pawl_server pawl_client)
  # install/check.sh builds it. This only tells clang-tidy how.
  add_library(pawl_greet_objects OBJECT EXCLUDE_FROM_ALL install/net/greet.c)
else()
  list(FILTER test_sources EXCLUDE REGEX "/test_net[^/]*$")
endif()
foreach(source IN LISTS test_sources)
  get_filename_component(test "${source}" NAME_WE)
  add_executable(${test} "${source}")
  if(test MATCHES "^test_cli")
    target_link_libraries(${test} PRIVATE pawl_cli_frame pawl::jansson)
  endif()
  if(test STREQUAL "test_btree")
    # Linking without the other layers shows that the tree needs none of them.
    file(GLOB tree_sources CONFIGURE_DEPENDS ../os/*.c ../os/base/*.c ../index/btree*.c)
    add_library(pawl_tree_objects OBJECT ${tree_sources})
    target_compile_definitions(pawl_tree_objects PUBLIC PAWL_ASSERTIONS)
    # Or clang-tidy would check these files twice.
    set_target_properties(pawl_tree_objects PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    target_link_libraries(${test} PRIVATE pawl_tree_objects)
  else()
    target_link_libraries(${test} PRIVATE ${test_libraries})
    if(test MATCHES "^test_sql")
      target_link_libraries(${test} PRIVATE pawl_sql_test_support)
    endif()
    if(test MATCHES "^test_net")
      target_link_libraries(${test} PRIVATE pawl_net_test_support)
    endif()
    if(programs)
      add_dependencies(${test} ${programs})
    endif()
  endif()
  add_test(NAME ${test} COMMAND ${test})
  set_tests_properties(${test} PROPERTIES TIMEOUT ${PAWL_TEST_TIMEOUT_S})
  # The tests of the library alone, which ./dev port runs.
  file(RELATIVE_PATH place "${CMAKE_CURRENT_SOURCE_DIR}" "${source}")
  if(place MATCHES "^(os|wal|index|db|recovery|ecs)/")
    set_tests_properties(${test} PROPERTIES LABELS core)
  endif()
endforeach()

if(pawl_has_examples AND TARGET pawl-cli)
  add_test(NAME auction
    COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/examples/auction.sh" "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
  set_tests_properties(auction PROPERTIES TIMEOUT ${PAWL_TEST_TIMEOUT_S})
  add_subdirectory(docs)
endif()

# install/check.sh builds it. This only tells clang-tidy how.
add_library(pawl_define_objects OBJECT EXCLUDE_FROM_ALL install/define.c)

add_test(NAME layers COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/layers/faults.sh")
add_test(NAME versions COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/install/versions.sh"
  -G "${CMAKE_GENERATOR}" "-DCMAKE_C_COMPILER=${CMAKE_C_COMPILER}")

add_subdirectory(crash)
add_subdirectory(formats)
foreach(test test_formats test_format_saga)
  target_compile_definitions(${test} PRIVATE
    "PAWL_FORMATS_DIR=\"${CMAKE_CURRENT_SOURCE_DIR}/formats\"")
endforeach()
target_compile_definitions(test_arena_model PRIVATE "PAWL_CMAKE=\"${CMAKE_COMMAND}\""
  "PAWL_ARENA_0_1=\"${CMAKE_CURRENT_SOURCE_DIR}/examples/arena-0.1.tar.xz\"")
