# Each NAME_fuzzer.c is a libFuzzer target, built as fuzz_NAME. Without libFuzzer it gets a main
# that replays files, and the test fuzz_NAME replays its corpus. scripts/fuzz runs the real thing.

file(GLOB fuzzer_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *_fuzzer.c)
foreach(source IN LISTS fuzzer_sources)
  string(REPLACE "_fuzzer.c" "" name "${source}")
  add_executable(fuzz_${name} ${source} fuzzing.c)
  target_link_libraries(fuzz_${name} PRIVATE whorl_testing)
  if(WHORL_SANITIZE MATCHES "fuzzer-no-link")
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${name} PRIVATE replay.c)
    file(GLOB corpus CONFIGURE_DEPENDS "corpus/${name}*/*")
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${corpus})
    set_tests_properties(fuzz_${name} PROPERTIES ENVIRONMENT "OMP_WAIT_POLICY=passive" TIMEOUT 300)
  endif()
endforeach()
target_sources(fuzz_graph PRIVATE graph_mutator.c)
