# Run by cpack on the staged files, to put them where Debian has them.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
    return()
endif()
set(root ${CPACK_TEMPORARY_DIRECTORY})

file(MAKE_DIRECTORY ${root}/etc)
file(RENAME ${root}/usr/share/gpuq/etc ${root}/etc/gpuq)
file(RENAME ${root}/usr/share/doc/gpuq/NOTICE ${root}/usr/share/doc/gpuq/copyright)

file(GLOB pages ${root}/usr/share/man/man*/*)
execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)

# Whatever the builder's umask was.
execute_process(COMMAND chmod -R u=rwX,go=rX ${root} COMMAND_ERROR_IS_FATAL ANY)
