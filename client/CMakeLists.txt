include(CMakePackageConfigHelpers)
find_library(CSV_LIBRARY csv REQUIRED)
find_path(CSV_INCLUDE_DIR csv.h REQUIRED)

# ---- The library ----

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS lib/*.c)
add_library(gpuq_objects OBJECT ${library_sources})
target_include_directories(gpuq_objects SYSTEM PRIVATE ${CSV_INCLUDE_DIR})
target_link_libraries(gpuq_objects PUBLIC gpuq_proto ${CSV_LIBRARY} Threads::Threads)

add_library(gpuq SHARED)
target_link_libraries(gpuq PRIVATE gpuq_objects gpuq_proto)
target_include_directories(gpuq INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(gpuq PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

# The unit tests link this one, whose internal names are global.
add_library(gpuq_static STATIC)
target_link_libraries(gpuq_static PUBLIC gpuq_objects gpuq_proto)
set_target_properties(gpuq_static PROPERTIES OUTPUT_NAME gpuq_internal)

# Users get it merged into one object in which those names are local, and so cannot clash with theirs.
set(archive ${CMAKE_ARCHIVE_OUTPUT_DIRECTORY}/libgpuq.a)
add_custom_command(
    OUTPUT ${archive}
    COMMAND ${CMAKE_LINKER} -r -o gpuq.o --whole-archive $<TARGET_FILE:gpuq_static>
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden gpuq.o
    COMMAND ${CMAKE_AR} rcsD ${archive} gpuq.o
    DEPENDS gpuq_static
    VERBATIM)
add_custom_target(gpuq_archive ALL DEPENDS ${archive})

# ---- The CLI ----

# It shares the helpers for errors, text and files, but reaches a daemon only through the library.
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
set(helpers formats/dtype.c common/error.c common/file_io.c common/small_file.c common/text.c
    common/utf8.c)
list(TRANSFORM helpers PREPEND ${PROJECT_SOURCE_DIR}/proto/)
add_executable(gpuq_cli ${cli_sources} ${helpers})
target_link_libraries(gpuq_cli PRIVATE gpuq m)
file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(gpuq_cli PROPERTIES OUTPUT_NAME gpuq BUILD_RPATH_USE_ORIGIN ON)
set_property(TARGET gpuq_cli APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${lib_from_bin}")

add_custom_command(
    OUTPUT gpuq.1 gpuq.bash
    COMMAND gpuq_cli help man > gpuq.1
    COMMAND gpuq_cli help bash > gpuq.bash
    DEPENDS gpuq_cli)
add_custom_target(gpuq_manual ALL DEPENDS gpuq.1 gpuq.bash)

# ---- The examples ----

file(GLOB examples CONFIGURE_DEPENDS examples/*.c)
foreach(source IN LISTS examples)
    get_filename_component(name ${source} NAME_WE)
    add_executable(example_${name} ${source})
    target_link_libraries(example_${name} PRIVATE gpuq m)
    set_target_properties(example_${name} PROPERTIES
        OUTPUT_NAME ${name}
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples
        INCLUDE_DIRECTORIES "")
endforeach()

# ---- Installing: every path in the package files is relative, so the tree can be moved ----

set(private_libraries ${PROTOBUF_C_LIBRARIES} ${YAML_LIBRARIES} ${OPENSSL_LIBRARIES} csv m pthread)
list(JOIN private_libraries " -l" private_flags)
string(PREPEND private_flags "-l")
file(RELATIVE_PATH prefix_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" prefix_from_pkgconfig ${prefix_from_pkgconfig})
file(RELATIVE_PATH include_from_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/gpuq.pc.in gpuq.pc @ONLY)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gpuq)
configure_package_config_file(cmake/gpuqConfig.cmake.in gpuqConfig.cmake
    INSTALL_DESTINATION ${package_dir} PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(gpuqConfigVersion.cmake COMPATIBILITY SameMajorVersion)

set(built ${CMAKE_CURRENT_BINARY_DIR})
install(TARGETS gpuq EXPORT gpuqTargets)
install(TARGETS gpuq_cli)
install(EXPORT gpuqTargets NAMESPACE gpuq:: DESTINATION ${package_dir})
install(FILES ${built}/gpuqConfig.cmake ${built}/gpuqConfigVersion.cmake DESTINATION ${package_dir})
install(FILES ${built}/gpuq.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${archive} TYPE LIB)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES ${built}/gpuq.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${built}/gpuq.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME gpuq)
install(FILES ${examples} DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
