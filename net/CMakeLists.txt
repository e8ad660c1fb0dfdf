# pawl_client needs nothing but the C library. pawl_server needs the engine and libuv.

# Makes pawl_<name> and pawl_<name>_shared from one object whose internal names are local, as
# cmake/library.cmake does for the engine.
function(pawl_add_net_library name)
  set(objects pawl_${name}_objects)
  add_library(${objects} OBJECT ${ARGN})
  # The root is for os/base/hash_map.h and spawn.h, which need nothing linked.
  target_include_directories(${objects} PRIVATE
    "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}")
  target_compile_definitions(${objects} PRIVATE _GNU_SOURCE)
  set_target_properties(${objects} PROPERTIES
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden INTERPROCEDURAL_OPTIMIZATION OFF)

  set(object "${CMAKE_CURRENT_BINARY_DIR}/pawl_${name}${config_suffix}.o")
  add_custom_command(
    OUTPUT "${object}"
    COMMAND "${CMAKE_C_COMPILER}" -r -nostdlib ${partial_link_options}
            "$<TARGET_OBJECTS:${objects}>" -o "${object}"
    COMMAND "${CMAKE_OBJCOPY}" --localize-hidden "${object}"
    DEPENDS ${objects} "$<TARGET_OBJECTS:${objects}>"
    COMMENT "Linking pawl_${name} into one object"
    COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(pawl_${name}_partial_link DEPENDS "${object}")

  add_library(pawl_${name} STATIC "${object}")
  add_library(pawl_${name}_shared SHARED "${object}")
  foreach(library ${name} ${name}_shared)
    add_library(pawl::${library} ALIAS pawl_${library})
    add_dependencies(pawl_${library} pawl_${name}_partial_link)
    set_target_properties(pawl_${library} PROPERTIES
      LINKER_LANGUAGE C OUTPUT_NAME pawl_${name} EXPORT_NAME ${library})
    target_include_directories(pawl_${library} INTERFACE
      "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
    target_link_options(pawl_${library} INTERFACE ${pawl_sanitizer_options})
  endforeach()
  get_target_property(soversion pawl_shared SOVERSION)
  set_target_properties(pawl_${name}_shared PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${soversion})
  if(NOT PAWL_SANITIZE)
    target_link_options(pawl_${name}_shared PRIVATE LINKER:--no-undefined)
  endif()
endfunction()

pawl_add_net_library(client bytes.c connection.c edits.c failure.c fields.c frame.c mirror.c outgoing.c rows.c welcome.c)

pawl_find(uv uv.h libuv1-dev SKIPS pawl_server)
if(TARGET pawl::uv)
  pawl_add_net_library(server address.c bytes.c peer.c server.c session.c)
  target_link_libraries(pawl_server_objects PRIVATE pawl::uv)
  target_link_libraries(pawl_server PUBLIC pawl PRIVATE pawl::uv pthread)
  target_link_libraries(pawl_server_shared PUBLIC pawl_shared PRIVATE pawl::uv pthread)
  # A program's own search path does not serve the libraries that it loads.
  set_target_properties(pawl_server_shared PROPERTIES INSTALL_RPATH "$ORIGIN")
endif()
