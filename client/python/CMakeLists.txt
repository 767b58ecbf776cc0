# What the wheel holds beside the Python files: the library and the programs of a build of the whole
# project. scikit-build-core runs this.
cmake_minimum_required(VERSION 3.22)
project(gpuq_wheel LANGUAGES C)

set(GPUQ_BUILT "" CACHE PATH "A finished build to take them from; if empty, one is made")

if(NOT GPUQ_BUILT)
    set(GPUQ_BUILT ${PROJECT_BINARY_DIR}/gpuq)
    add_subdirectory(../.. ${GPUQ_BUILT} EXCLUDE_FROM_ALL)
    add_custom_target(programs ALL)
    add_dependencies(programs gpuqd gpuq_cli)
endif()

set(native gpuq/_native)
install(PROGRAMS ${GPUQ_BUILT}/bin/gpuq ${GPUQ_BUILT}/bin/gpuqd DESTINATION ${native}/bin)
install(FILES ${GPUQ_BUILT}/systemd/NOTICE DESTINATION ${native})
install(FILES src/_gpuq_command.py DESTINATION .)
configure_file(finish_wheel.cmake.in finish_wheel.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/finish_wheel.cmake)
