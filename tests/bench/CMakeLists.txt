# Built by the target `bench_programs`. GSL and cubature are peers only: the product links neither.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

add_executable(time_calls time_calls.c)
target_link_libraries(time_calls PRIVATE gpuq Threads::Threads m)

add_executable(cpu_peers cpu_peers.c)
target_link_libraries(cpu_peers PRIVATE m)
pkg_check_modules(GSL QUIET IMPORTED_TARGET gsl)
if(GSL_FOUND)
    target_compile_definitions(cpu_peers PRIVATE WITH_GSL)
    target_link_libraries(cpu_peers PRIVATE PkgConfig::GSL)
endif()
find_library(CUBATURE_LIBRARY cubature)
if(CUBATURE_LIBRARY)
    target_compile_definitions(cpu_peers PRIVATE WITH_CUBATURE)
    target_link_libraries(cpu_peers PRIVATE ${CUBATURE_LIBRARY})
endif()

find_package(MPI REQUIRED COMPONENTS C)
add_executable(one_shot one_shot.c)
target_link_libraries(one_shot PRIVATE MPI::MPI_C)

add_custom_target(bench_programs DEPENDS time_calls cpu_peers one_shot)

find_package(CUDAToolkit 12 QUIET)
if(GPUQ_CUDA AND CUDAToolkit_NVCC_EXECUTABLE)
    set(gpu_peers ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gpu_peers)
    add_custom_command(
        OUTPUT ${gpu_peers}
        COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -O3 -arch=native -o ${gpu_peers}
                ${CMAKE_CURRENT_SOURCE_DIR}/gpu_peers.cu
        DEPENDS gpu_peers.cu timing.h
        VERBATIM)
    add_custom_target(build_gpu_peers DEPENDS ${gpu_peers})
    add_dependencies(bench_programs build_gpu_peers)
endif()
