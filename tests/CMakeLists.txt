pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# unit/NAME_test.c tests the daemon's code, and unit/client_NAME_test.c the library's.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
foreach(source IN LISTS unit_tests)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    if(name MATCHES "^client_")
        target_link_libraries(${name} PRIVATE gpuq_static PkgConfig::CMOCKA)
    else()
        target_link_libraries(${name} PRIVATE gpuq_daemon gpuq_proto PkgConfig::CMOCKA)
    endif()
    add_test(NAME ${name} COMMAND ${name})
endforeach()

# e2e/programs/NAME.c is a user of the library that the end-to-end tests run against a daemon.
file(GLOB programs CONFIGURE_DEPENDS e2e/programs/*.c)
foreach(source IN LISTS programs)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE gpuq PkgConfig::CMOCKA Threads::Threads m)
endforeach()

add_executable(compile_for_cuda e2e/compile_for_cuda.c)
target_link_libraries(compile_for_cuda PRIVATE gpuq_daemon gpuq_proto)

add_executable(probe_functions e2e/probe_functions.c)
target_link_libraries(probe_functions PRIVATE gpuq_daemon gpuq_proto PkgConfig::CMOCKA)

if(CUDAToolkit_FOUND)
    add_subdirectory(standin)
endif()
add_subdirectory(unit/fuzz)
add_subdirectory(bench EXCLUDE_FROM_ALL)
