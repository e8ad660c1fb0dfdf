# What cmake --install gives. cli/ has the rules for the command, its man page and its completions.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS pawl pawl_shared EXPORT pawl-targets
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/pawl" TYPE INCLUDE)

if(TARGET pawl_sqlite)
  install(TARGETS pawl_sqlite LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/pawl")
endif()

# Relative to the file itself, so that it stays right under any --prefix.
file(RELATIVE_PATH pawl_relative_include_dir
  "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/pawl.pc.in pawl.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/pawl.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/pawl")
# Each has a file of targets to itself, so that only those who use it need its dependencies.
set(shared_libraries pawl)
foreach(name client server)
  if(TARGET pawl_${name})
    list(APPEND shared_libraries pawl_${name})
    install(TARGETS pawl_${name} pawl_${name}_shared EXPORT pawl-${name}-targets
      INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
    install(EXPORT pawl-${name}-targets NAMESPACE pawl:: DESTINATION "${package_dir}")
    configure_file(cmake/pawl-${name}.pc.in pawl-${name}.pc @ONLY)
    install(FILES "${PROJECT_BINARY_DIR}/pawl-${name}.pc"
      DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
  endif()
endforeach()
# Source stays compatible, so find_package(pawl 0.1) accepts any later 0.x.
write_basic_package_version_file(pawl-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT pawl-targets NAMESPACE pawl:: DESTINATION "${package_dir}")
install(FILES cmake/pawl-config.cmake cmake/dependencies.cmake
  "${PROJECT_BINARY_DIR}/pawl-config-version.cmake" DESTINATION "${package_dir}")

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Pawl project" CACHE STRING "The Maintainer field of the .deb")
set(CPACK_PACKAGE_DESCRIPTION
  "Pawl stores entities in columns, runs ECS systems on them, and recovers the
world after a crash. This package has the libraries with their headers, the
pawl command and the SQLite extension.")
set(CPACK_PRE_BUILD_SCRIPTS "${CMAKE_CURRENT_LIST_DIR}/package-modes.cmake")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
# The binaries' dependencies are read from them. Linking the static library needs these as well.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "liblmdb-dev, liburing-dev, libxxhash-dev, liblz4-dev, libutf8proc-dev")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "sqlite3, libuv1-dev")
# Not CPack's GENERATE_SHLIBS, which warns that the extension has no soname.
get_target_property(soversion pawl_shared SOVERSION)
# The next minor release has another soname, so a game's package must not accept it.
math(EXPR next_minor "${PROJECT_VERSION_MINOR} + 1")
set(providers "pawl (>= ${PROJECT_VERSION}), pawl (<< ${PROJECT_VERSION_MAJOR}.${next_minor})")
list(TRANSFORM shared_libraries REPLACE ".+" "lib\\0 ${soversion} ${providers}\n")
file(WRITE "${PROJECT_BINARY_DIR}/shlibs" ${shared_libraries})
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${PROJECT_BINARY_DIR}/shlibs")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
