# Installs the library for find_package(acclimate).

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Until 1.0, a minor version may change the binary interface.
set_target_properties(acclimate PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
install(TARGETS acclimate EXPORT acclimate INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY csrc/include/acclimate TYPE INCLUDE)
if(ACCLIMATE_OSQP_LICENCE)
  install(FILES "${ACCLIMATE_OSQP_LICENCE}" DESTINATION ${CMAKE_INSTALL_DOCDIR}/osqp)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/acclimate)
install(EXPORT acclimate NAMESPACE acclimate:: FILE acclimateTargets.cmake
  DESTINATION ${package_folder})
file(CONFIGURE OUTPUT acclimateConfig.cmake @ONLY CONTENT [[
include(CMakeFindDependencyMacro)
find_dependency(Threads)
set(acclimate_shared "@BUILD_SHARED_LIBS@")
if("@ACCLIMATE_OSQP@" MATCHES "^osqp::" AND NOT acclimate_shared)
  find_dependency(osqp 1 CONFIG)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/acclimateTargets.cmake")
]])
write_basic_package_version_file(acclimateConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES
  "${PROJECT_BINARY_DIR}/acclimateConfig.cmake" "${PROJECT_BINARY_DIR}/acclimateConfigVersion.cmake"
  DESTINATION ${package_folder})
