# The docs' code is compiled when the test runs, so a page can change without a build.

set(libraries "-L${CMAKE_LIBRARY_OUTPUT_DIRECTORY} -Wl,-rpath,${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
foreach(library pawl_server pawl_client pawl)
  if(TARGET ${library}_shared)
    string(APPEND libraries " -l${library}")
  endif()
endforeach()
list(JOIN pawl_sanitizer_options " " sanitizer)

# A block may be an excerpt only of what the examples are built from.
set(excerpted "")
pawl_collect_targets("${PROJECT_SOURCE_DIR}/examples" examples)
foreach(example IN LISTS examples)
  get_target_property(folder ${example} SOURCE_DIR)
  get_target_property(sources ${example} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${folder}")
    cmake_path(REPLACE_FILENAME source "*.h" OUTPUT_VARIABLE beside)
    file(GLOB headers "${beside}")
    list(APPEND excerpted "${source}" ${headers})
  endforeach()
endforeach()
list(REMOVE_DUPLICATES excerpted)

add_test(NAME docs
  COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/check.sh" "${PROJECT_SOURCE_DIR}" ${excerpted})
add_test(NAME docs_faults COMMAND bash "${CMAKE_CURRENT_SOURCE_DIR}/faults.sh")
set(environment
  "PAWL_CC=${CMAKE_C_COMPILER}"
  "PAWL_CFLAGS=-I${PROJECT_SOURCE_DIR}/include ${CMAKE_C_FLAGS} ${sanitizer}"
  "PAWL_LIBS=${libraries} -pthread"
  "PAWL_BIN_DIR=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
set_tests_properties(docs docs_faults PROPERTIES
  ENVIRONMENT "${environment}" TIMEOUT ${PAWL_TEST_TIMEOUT_S})
