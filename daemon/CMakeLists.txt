find_package(MPI REQUIRED COMPONENTS C)
pkg_check_modules(UV REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)
find_path(UTHASH_INCLUDE_DIR uthash.h REQUIRED)
if(GPUQ_CUDA)
    find_package(CUDAToolkit 12 QUIET)
endif()

file(GLOB kernel_files CONFIGURE_DEPENDS kernels/*.h kernels/*.cu)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.c)
add_custom_command(
    OUTPUT ${embedded}
    COMMAND ${CMAKE_COMMAND} "-DFILES=${kernel_files}" -DOUTPUT=${embedded}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/jit/embed.cmake
    DEPENDS ${kernel_files} jit/embed.cmake
    VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
     server/*.c engine/*.c expr/*.c jit/*.c jobs/*.c store/*.c backend/*.c)
if(CUDAToolkit_FOUND)
    message(STATUS "gpuqd: CUDA ${CUDAToolkit_VERSION} and CPU back ends")
else()
    message(STATUS "gpuqd: no CUDA toolkit (12 or later), so the CPU back end alone")
    list(FILTER sources EXCLUDE REGEX "/daemon/(backend/cuda/|jit/nvrtc)[^/]*$")
endif()

add_library(gpuq_daemon STATIC ${sources} ${embedded})
target_include_directories(gpuq_daemon SYSTEM PUBLIC ${UTHASH_INCLUDE_DIR})
target_compile_definitions(gpuq_daemon PUBLIC HASH_NONFATAL_OOM=1)
target_link_libraries(gpuq_daemon PUBLIC gpuq_proto MPI::MPI_C PkgConfig::UV PkgConfig::SYSTEMD
                      Threads::Threads ${CMAKE_DL_LIBS})
if(CUDAToolkit_FOUND)
    # Only headers: the libraries are opened at run time, so one binary serves every host.
    target_include_directories(gpuq_daemon SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
    target_compile_definitions(gpuq_daemon PUBLIC GPUQ_WITH_CUDA
                               GPUQ_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
endif()

add_executable(gpuqd main.c)
target_link_libraries(gpuqd PRIVATE gpuq_daemon)
install(TARGETS gpuqd)
