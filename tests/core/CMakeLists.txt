# The tests reach inside the library, so they link its object files and not its exports.
get_target_property(kernels acclimate SOURCES)
list(FILTER kernels INCLUDE REGEX TARGET_OBJECTS)

function(add_test_program name)
  add_executable(${name} ${ARGN} heap.cpp $<TARGET_OBJECTS:acclimate> ${kernels})
  target_include_directories(${name} PRIVATE ../../csrc ../../csrc/include)
  target_link_libraries(${name} PRIVATE Threads::Threads ${ACCLIMATE_OSQP})
  add_dependencies(${name} acclimate)
endfunction()

add_test_program(core_tests
  c_user.c main.cpp scenes.cpp test_adapting.cpp test_detecting.cpp test_difficulty.cpp
  test_files.cpp)
target_compile_definitions(core_tests PRIVATE STORED="${PROJECT_SOURCE_DIR}/tests/stored")
add_test(NAME core COMMAND core_tests)

if(CMAKE_CXX_FLAGS MATCHES "fuzzer")
  add_test_program(fuzz_loader fuzz_loader.cpp)
  target_link_options(fuzz_loader PRIVATE -fsanitize=fuzzer)
endif()
