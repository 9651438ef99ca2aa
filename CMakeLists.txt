cmake_minimum_required(VERSION 3.24)
project(acclimate VERSION 0.2.0 LANGUAGES C CXX)

option(ACCLIMATE_PYTHON "Build the Python extension, and install nothing else" OFF)
option(ACCLIMATE_TESTS "Build the core's tests" OFF)
option(ACCLIMATE_WERROR "Treat warnings as errors" OFF)
set(ACCLIMATE_CUDA AUTO CACHE STRING "Build the extension's CUDA kernel: ON, OFF, or AUTO")
option(BUILD_SHARED_LIBS "Build a shared library, not a static one" ON)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "acclimate needs GCC or Clang: its kernels use their vector types")
endif()
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(ACCLIMATE_PYTHON)
  set(BUILD_SHARED_LIBS OFF)
endif()

# Without fused multiply-adds, every instruction set rounds alike.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-trapping-math)
add_compile_options(-ffunction-sections -fdata-sections)
add_link_options($<$<PLATFORM_ID:Linux>:LINKER:--gc-sections>)

find_package(Threads REQUIRED)
include(cmake/Osqp.cmake)

add_compile_options(-Wall -Wextra $<$<BOOL:${ACCLIMATE_WERROR}>:-Werror>)

add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-psabi>)
add_compile_definitions(_FILE_OFFSET_BITS=64)

# Linked statically, a program that only detects takes in neither training nor OSQP.
add_library(acclimate
  csrc/adaptation/adaptation.cpp
  csrc/adaptation/blend_adapt.cpp
  csrc/adaptation/node_adapt.cpp
  csrc/adaptation/path_adapt.cpp
  csrc/adaptation/tree_adapt.cpp
  csrc/c_api/adapting.cpp
  csrc/c_api/detecting.cpp
  csrc/detector/bootstrap.cpp
  csrc/detector/calibration.cpp
  csrc/detector/coarsening.cpp
  csrc/detector/cutting.cpp
  csrc/detector/detector_adaptation.cpp
  csrc/detector/detector_training.cpp
  csrc/detector/footage.cpp
  csrc/detector/mining.cpp
  csrc/detector/objects.cpp
  csrc/detector/refinement.cpp
  csrc/difficulty/difficulty.cpp
  csrc/experts/scoring.cpp
  csrc/experts/svm.cpp
  csrc/experts/threshold.cpp
  csrc/features/cells.cpp
  csrc/features/octaves.cpp
  csrc/forest/building.cpp
  csrc/forest/classifier_training.cpp
  csrc/forest/distinct_rows.cpp
  csrc/forest/growing.cpp
  csrc/forest/paths.cpp
  csrc/forest/prediction.cpp
  csrc/forest/scaling.cpp
  csrc/forest/settings.cpp
  csrc/forest/table.cpp
  csrc/model_file/kit.cpp
  csrc/model_file/model_file.cpp
  csrc/model_file/storage.cpp
  csrc/model_file/validation.cpp
  csrc/qp/box_qp.cpp
  csrc/qp/coordinate_descent.cpp
  csrc/qp/osqp_memory.cpp
  csrc/qp/working_set.cpp
  csrc/robot/adapter.cpp
  csrc/robot/budget.cpp
  csrc/robot/frame_store.cpp
  csrc/runtime/job.cpp
  csrc/runtime/packing.cpp
  csrc/scanning/cascade.cpp
  csrc/scanning/pyramid.cpp
  csrc/scanning/scanner.cpp
  csrc/scanning/suppression.cpp
  csrc/simd/dispatch.cpp)
add_library(acclimate::acclimate ALIAS acclimate)
target_compile_features(acclimate PUBLIC cxx_std_17)
target_include_directories(acclimate
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/csrc/include> PRIVATE csrc)
target_link_libraries(acclimate PUBLIC Threads::Threads PRIVATE ${ACCLIMATE_OSQP})

function(add_simd_level level)
  add_library(kernels_${level} OBJECT
    csrc/simd/box_kernels.cpp csrc/simd/image_kernels.cpp csrc/simd/linear_kernels.cpp)
  target_include_directories(kernels_${level} PRIVATE csrc)
  target_compile_definitions(kernels_${level} PRIVATE ACCLIMATE_LEVEL=${level})
  target_compile_options(kernels_${level} PRIVATE ${ARGN})
  target_sources(acclimate PRIVATE $<TARGET_OBJECTS:kernels_${level}>)
endfunction()

add_simd_level(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_simd_level(avx2 -mavx2)
  add_simd_level(avx512 -mavx512f -mavx512bw -mavx512vl -mavx512dq -mavx512vnni)
  set_property(SOURCE csrc/simd/dispatch.cpp PROPERTY COMPILE_DEFINITIONS ACCLIMATE_X86_LEVELS)
endif()

if(ACCLIMATE_PYTHON)
  find_package(Python 3.12 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(_core NO_EXTRAS
    csrc/bindings/classifier.cpp
    csrc/bindings/detector.cpp
    csrc/bindings/difficulty.cpp
    csrc/bindings/internals.cpp
    csrc/bindings/module.cpp
    csrc/bindings/scatter.cpp
    csrc/metrics/matching.cpp)
  target_include_directories(_core PRIVATE csrc)
  target_link_libraries(_core PRIVATE acclimate)
  include(cmake/Cuda.cmake)
  install(TARGETS _core DESTINATION acclimate)
else()
  include(cmake/Install.cmake)
endif()

if(ACCLIMATE_TESTS)
  enable_testing()
  add_subdirectory(tests/core)
endif()
