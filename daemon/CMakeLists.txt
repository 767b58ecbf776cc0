find_package(MPI REQUIRED COMPONENTS C)
pkg_check_modules(UV REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)
find_path(UTHASH_INCLUDE_DIR uthash.h REQUIRED)

# Kernels are *.cu, and whatever a kernel may include is *.cuh.
file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS *.cu *.cuh)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.c)
add_custom_command(
    OUTPUT ${embedded}
    COMMAND ${CMAKE_COMMAND} "-DFILES=${kernel_files}" -DOUTPUT=${embedded}
            -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/jit/embed.cmake
    DEPENDS ${kernel_files} jit/embed.cmake
    VERBATIM)

include(backend/interpreters.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
if(CUDAToolkit_FOUND)
    message(STATUS "gpuqd: CUDA ${CUDAToolkit_VERSION} and CPU back ends")
else()
    message(STATUS "gpuqd: no CUDA toolkit (12 or later), so the CPU back end alone")
    list(FILTER sources EXCLUDE REGEX "/daemon/(backend/cuda/|jit/nvrtc)[^/]*$")
endif()

add_library(gpuq_daemon STATIC ${sources} ${embedded} ${interpreter_sources})
target_include_directories(gpuq_daemon SYSTEM PUBLIC ${UTHASH_INCLUDE_DIR})
target_compile_definitions(gpuq_daemon PUBLIC HASH_NONFATAL_OOM=1)
target_link_libraries(gpuq_daemon PUBLIC gpuq_proto MPI::MPI_C PkgConfig::UV PkgConfig::SYSTEMD
                      Threads::Threads ${CMAKE_DL_LIBS} ${interpreter_libraries})
if(CUDAToolkit_FOUND)
    # Only headers: the libraries are opened at run time, so one binary serves every host.
    target_include_directories(gpuq_daemon SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
    target_compile_definitions(gpuq_daemon PUBLIC GPUQ_WITH_CUDA
                               GPUQ_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
endif()

add_executable(gpuqd main.c)
target_link_libraries(gpuqd PRIVATE gpuq_daemon)
install(TARGETS gpuqd)
