# The frozen programs; see README.md. They see only what a game sees.

# A changed declaration must stop the build, and older C compilers only warn of these.
add_compile_options(-Werror=implicit-function-declaration -Werror=incompatible-pointer-types
  -Werror=int-conversion)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */*.c)
foreach(source IN LISTS sources)
  string(REGEX REPLACE "^(.+)/(.+)\\.c$" "released_\\1_\\2" test "${source}")
  set(libraries pawl::shared)
  if(test MATCHES "_clients$")
    if(NOT TARGET pawl_server)
      continue()
    endif()
    list(APPEND libraries pawl::server_shared pawl::client_shared)
  endif()
  add_executable(${test} "${source}")
  target_link_libraries(${test} PRIVATE ${libraries})
  add_test(NAME ${test} COMMAND ${test})
  set_tests_properties(${test} PROPERTIES TIMEOUT ${PAWL_TEST_TIMEOUT_S})
endforeach()
