file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS lib/*.c)
add_library(gpuq_objects OBJECT ${library_sources})
target_link_libraries(gpuq_objects PUBLIC gpuq_proto)

add_library(gpuq SHARED)
target_link_libraries(gpuq PRIVATE gpuq_objects gpuq_proto)
set_target_properties(gpuq PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

add_library(gpuq_static STATIC)
target_link_libraries(gpuq_static PUBLIC gpuq_objects gpuq_proto)
