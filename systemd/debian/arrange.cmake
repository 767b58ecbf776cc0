# Run by cpack on the staged files, to put them where Debian has them.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
    return()
endif()

foreach(component IN LISTS CPACK_COMPONENTS_ALL)
    string(TOUPPER ${component} key)
    set(root ${CPACK_TEMPORARY_DIRECTORY}/${component})
    set(docs ${root}/usr/share/doc/${CPACK_DEBIAN_${key}_PACKAGE_NAME})
    file(COPY ${CPACK_GPUQ_CHANGELOG} DESTINATION ${docs})
    file(WRITE ${docs}/copyright "gpuq is by the gpuq developers. Its source states no licence.\n")

    if(component STREQUAL "daemon")
        file(MAKE_DIRECTORY ${root}/etc)
        file(RENAME ${root}/usr/share/gpuq/etc ${root}/etc/gpuq)
        file(READ ${docs}/NOTICE notice)
        file(APPEND ${docs}/copyright "\n${notice}")
        file(REMOVE ${docs}/NOTICE)
    endif()

    file(GLOB pages ${root}/usr/share/man/man*/*)
    execute_process(COMMAND gzip -9n ${pages} ${docs}/changelog COMMAND_ERROR_IS_FATAL ANY)

    # Whatever the builder's umask was.
    execute_process(COMMAND chmod -R u=rwX,go=rX ${root} COMMAND_ERROR_IS_FATAL ANY)
endforeach()
