pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(OPENSSL REQUIRED IMPORTED_TARGET openssl>=3.0)
find_program(PROTOC protoc REQUIRED)
find_program(PROTOC_GEN_C protoc-gen-c REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/gpuq.pb-c.c ${CMAKE_CURRENT_BINARY_DIR}/gpuq.pb-c.h)
add_custom_command(
    OUTPUT ${generated}
    COMMAND ${PROTOC} --plugin=${PROTOC_GEN_C} --c_out=${CMAKE_CURRENT_BINARY_DIR}
            --proto_path=${CMAKE_CURRENT_SOURCE_DIR} gpuq.proto
    DEPENDS gpuq.proto
    VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(gpuq_proto OBJECT ${sources} ${generated})
target_include_directories(gpuq_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gpuq_proto PUBLIC PkgConfig::PROTOBUF_C PkgConfig::YAML PkgConfig::OPENSSL m)

install(FILES gpuq.proto DESTINATION ${CMAKE_INSTALL_DATADIR}/gpuq)
