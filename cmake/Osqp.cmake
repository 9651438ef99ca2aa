# Sets ACCLIMATE_OSQP to a target for OSQP 1.x: an installed one, or else the C sources that the
# osqp wheel ships. OSQP's own CMake build clones repositories, so it cannot be used offline.

find_package(osqp 1 CONFIG QUIET)
if(TARGET osqp::osqpstatic)
  set(ACCLIMATE_OSQP osqp::osqpstatic)
  return()
elseif(TARGET osqp::osqp)
  set(ACCLIMATE_OSQP osqp::osqp)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter)
set(osqp_wheel "${CMAKE_CURRENT_BINARY_DIR}/osqp-wheel")
function(find_osqp_wheel_file variable name)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "
import importlib.metadata as m, sys
sys.path.insert(0, sys.argv[1])
if m.version('osqp').startswith('1.1.'):
    print(next(f.locate() for f in m.files('osqp') if f.name == '${name}'))" "${osqp_wheel}"
    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${variable} "${path}" PARENT_SCOPE)
endfunction()

find_osqp_wheel_file(osqp_api osqp_api.c)
if(NOT osqp_api)
  message(STATUS "Fetching the osqp wheel into the build folder")
  # Only its C sources are used, so the Python at hand need not have a wheel of its own.
  file(STRINGS "${PROJECT_SOURCE_DIR}/.python-version" wheel_python)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -m pip install --quiet --no-deps --only-binary :all:
      --python-version ${wheel_python}
      --target "${osqp_wheel}" osqp>=1.1,<1.2)
  find_osqp_wheel_file(osqp_api osqp_api.c)
endif()
if(NOT osqp_api)
  message(FATAL_ERROR "OSQP not found: install OSQP 1.x, or the osqp 1.1 wheel for ${Python_EXECUTABLE}")
endif()
cmake_path(GET osqp_api PARENT_PATH osqp_sources)
# A copy in the build tree outlives pip's temporary build environment, so rebuilds stay incremental.
set(osqp_root "${CMAKE_CURRENT_BINARY_DIR}/osqp")
file(GLOB_RECURSE osqp_files RELATIVE "${osqp_sources}/.." "${osqp_sources}/../*.[ch]")
foreach(name IN LISTS osqp_files)
  cmake_path(GET name PARENT_PATH folder)
  file(MAKE_DIRECTORY "${osqp_root}/${folder}")
  file(COPY_FILE "${osqp_sources}/../${name}" "${osqp_root}/${name}" ONLY_IF_DIFFERENT)
endforeach()
file(GLOB osqp_files "${osqp_root}/src/*.c")

add_library(acclimate_osqp OBJECT ${osqp_files} csrc/qp/osqp_shim/amd.cpp)
target_compile_options(acclimate_osqp PRIVATE -fexceptions)  # for osqp_memory.h
target_include_directories(acclimate_osqp SYSTEM
  PUBLIC "${osqp_root}/inc/public" csrc/qp/osqp_shim
  PRIVATE "${osqp_root}/inc/private")
set(ACCLIMATE_OSQP $<BUILD_INTERFACE:acclimate_osqp>)

find_osqp_wheel_file(ACCLIMATE_OSQP_LICENCE LICENSE)
if(SKBUILD_METADATA_DIR)
  install(FILES "${ACCLIMATE_OSQP_LICENCE}" DESTINATION "${SKBUILD_METADATA_DIR}/licenses/osqp")
endif()
