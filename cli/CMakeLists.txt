# The `pawl` command. It uses the public headers only.

include(GNUInstallDirs)

add_library(pawl_cli_text STATIC text.c)
target_include_directories(pawl_cli_text PUBLIC "${PROJECT_SOURCE_DIR}")
target_compile_definitions(pawl_cli_text PUBLIC _GNU_SOURCE)
target_link_libraries(pawl_cli_text PRIVATE m)
set_target_properties(pawl_cli_text PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  C_VISIBILITY_PRESET hidden)

add_executable(pawl-cli arguments.c main.c progress.c report.c)
target_link_libraries(pawl-cli PRIVATE pawl pawl_cli_text m)
set_target_properties(pawl-cli PROPERTIES OUTPUT_NAME pawl)

foreach(folder sql data)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt")
    add_subdirectory(${folder})
  endif()
endforeach()

install(TARGETS pawl-cli)
