# Every test_*.c is one cmocka program and one CTest test. support/ holds what they share.

set(PAWL_TEST_TIMEOUT_S 300 CACHE STRING "Seconds that one test program may take")

get_directory_property(options COMPILE_OPTIONS)
list(REMOVE_ITEM options ${pawl_strict_options})
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${options}")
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

set(examples "")
if(pawl_has_examples)
  pawl_collect_targets("${PROJECT_SOURCE_DIR}/examples" examples)
endif()

set(test_libraries pawl_internal)
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
if(support_sources)
  add_library(pawl_test_support STATIC ${support_sources})
  list(PREPEND test_libraries pawl_test_support)
endif()

file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS test_sources)
  get_filename_component(test "${source}" NAME_WE)
  add_executable(${test} "${source}")
  if(test STREQUAL "test_btree")
    # Linking without the other layers shows that the tree needs none of them.
    file(GLOB tree_sources CONFIGURE_DEPENDS ../os/*.c ../index/btree*.c)
    add_library(pawl_tree_objects OBJECT ${tree_sources})
    # Or clang-tidy would check these files twice.
    set_target_properties(pawl_tree_objects PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    target_link_libraries(${test} PRIVATE pawl_tree_objects)
  else()
    target_link_libraries(${test} PRIVATE ${test_libraries})
    if(examples)
      add_dependencies(${test} ${examples})
    endif()
  endif()
  add_test(NAME ${test} COMMAND ${test})
  set_tests_properties(${test} PROPERTIES TIMEOUT ${PAWL_TEST_TIMEOUT_S})
endforeach()

add_subdirectory(crash)
