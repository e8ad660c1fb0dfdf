# find_package(pawl) gives pawl::pawl, the static library, and pawl::shared.

include("${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake")
if(pawl_missing)
  set(${CMAKE_FIND_PACKAGE_NAME}_FOUND FALSE)
  set(${CMAKE_FIND_PACKAGE_NAME}_NOT_FOUND_MESSAGE "${pawl_missing}")
else()
  include("${CMAKE_CURRENT_LIST_DIR}/pawl-targets.cmake")
endif()
unset(pawl_missing)
