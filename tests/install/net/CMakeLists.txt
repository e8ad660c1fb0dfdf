# A project that takes the installed network libraries, or with GAME_IS_CLIENT only finds the client.
cmake_minimum_required(VERSION 3.21)
project(greet LANGUAGES C)

if(GAME_IS_CLIENT)
  find_package(pawl REQUIRED COMPONENTS client)
  return()
endif()

find_package(pawl REQUIRED COMPONENTS server client)
add_executable(greet greet.c)
target_link_libraries(greet PRIVATE pawl::server pawl::client)
add_executable(greet-shared greet.c)
target_link_libraries(greet-shared PRIVATE pawl::server_shared pawl::client_shared)
