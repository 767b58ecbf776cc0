# No sanitizer could follow its fibers, and none would see into a real driver either.
add_library(standin MODULE devices.c grid.c memory.c modules.c nvml.c nvrtc.c settings.c)
target_include_directories(standin SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} ${UTHASH_INCLUDE_DIR})
target_compile_definitions(standin PRIVATE STANDIN_COMPILE="${CMAKE_CURRENT_SOURCE_DIR}/compile")
target_compile_options(standin PRIVATE -fno-sanitize=all -O2)
target_link_options(standin PRIVATE -fno-sanitize=all)
target_link_libraries(standin PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(standin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
