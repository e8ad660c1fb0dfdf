# The `pawl` command. It uses the public headers only.

include(GNUInstallDirs)

add_library(pawl_cli_text STATIC text.c)
target_include_directories(pawl_cli_text PUBLIC "${PROJECT_SOURCE_DIR}")
target_compile_definitions(pawl_cli_text PUBLIC _GNU_SOURCE)
target_link_libraries(pawl_cli_text PRIVATE pawl::utf8proc m)
set_target_properties(pawl_cli_text PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  C_VISIBILITY_PRESET hidden)

# What commands share. Whoever links it chooses which build of the library comes after.
add_library(pawl_cli_frame STATIC arguments.c figures.c memory.c progress.c report.c)
target_include_directories(pawl_cli_frame PUBLIC "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(pawl_cli_frame PUBLIC pawl_cli_text)

add_executable(pawl-cli admin.c completion.c help.c info.c main.c)
target_link_libraries(pawl-cli PRIVATE pawl_cli_frame pawl m)
set_target_properties(pawl-cli PROPERTIES OUTPUT_NAME pawl)

add_subdirectory(data)
add_subdirectory(profile)
add_subdirectory(sql)

install(TARGETS pawl-cli)

# The program prints these from its table of commands, so they cannot drift from it.
function(pawl_generate document path destination)
  set(file "${PROJECT_BINARY_DIR}/share/${path}")
  get_filename_component(folder "${file}" DIRECTORY)
  add_custom_command(
    OUTPUT "${file}"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND pawl-cli --print-${document} > "${file}"
    DEPENDS pawl-cli
    VERBATIM)
  add_custom_target(pawl-${document} ALL DEPENDS "${file}")
  install(FILES "${file}" DESTINATION "${destination}")
endfunction()

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  pawl_generate(man-page man/man1/pawl.1 "${CMAKE_INSTALL_MANDIR}/man1")
  pawl_generate(bash-completion bash-completion/completions/pawl
    "${CMAKE_INSTALL_DATAROOTDIR}/bash-completion/completions")
  pawl_generate(zsh-completion zsh/site-functions/_pawl
    "${CMAKE_INSTALL_DATAROOTDIR}/zsh/site-functions")
endif()
