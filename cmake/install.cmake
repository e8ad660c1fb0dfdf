# cmake --install DIR: the headers, both libraries and a pkg-config file.

include(GNUInstallDirs)

install(TARGETS pawl pawl_shared)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/pawl" TYPE INCLUDE)

# Relative to the file itself, so that it stays right under any --prefix.
file(RELATIVE_PATH pawl_relative_include_dir
  "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/pawl.pc.in pawl.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/pawl.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
