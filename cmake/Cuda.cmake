# Adds the CUDA kernel to the extension. Its runtime is static, so it imports with no driver.

if(ACCLIMATE_CUDA STREQUAL "AUTO")
  include(CheckLanguage)
  check_language(CUDA)
  if(NOT CMAKE_CUDA_COMPILER)
    return()
  endif()
elseif(NOT ACCLIMATE_CUDA)
  return()
endif()

set(chosen_architectures ${CMAKE_CUDA_ARCHITECTURES})
enable_language(CUDA)
if(NOT chosen_architectures)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-arch OUTPUT_VARIABLE known)
  # Data centre: 75, 80, 90, 100. Desktop: 75, 86, 89, 120. Jetson: 87, 110. Each also runs on the
  # later minor versions of its kind, and the last one's PTX serves those to come.
  foreach(architecture 75 80 86 87 89 90 100 110 120)
    if(known MATCHES "compute_${architecture}\n")
      list(APPEND chosen_architectures ${architecture}-real)
      set(newest ${architecture})
    endif()
  endforeach()
  list(APPEND chosen_architectures ${newest}-virtual)
endif()

add_library(acclimate_cuda STATIC csrc/difficulty/difficulty_cuda.cu)
set_target_properties(acclimate_cuda PROPERTIES
  COMPILE_OPTIONS "$<$<BOOL:${ACCLIMATE_WERROR}>:--Werror=all-warnings>;-lineinfo"
  CUDA_ARCHITECTURES "${chosen_architectures}"
  CUDA_RUNTIME_LIBRARY Static
  CUDA_STANDARD 17
  CUDA_VISIBILITY_PRESET hidden)
target_include_directories(acclimate_cuda PRIVATE csrc csrc/include)
target_compile_definitions(acclimate_cuda INTERFACE ACCLIMATE_CUDA)
target_link_libraries(_core PRIVATE acclimate_cuda)
