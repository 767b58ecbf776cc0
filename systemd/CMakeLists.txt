# What an administrator needs beside the programs. No installed file names the prefix, so the tree
# can be moved, and none goes to /etc: the .deb puts share/gpuq/etc there, and others copy it.
set(config ${PROJECT_SOURCE_DIR}/config)
set(built ${CMAKE_CURRENT_BINARY_DIR})
set(share ${CMAKE_INSTALL_DATADIR}/gpuq)

# The service's config is the example, with the service's paths in force.
file(READ ${config}/gpuqd.yaml service_config)
foreach(key state_dir cache_dir public_contact local_socket)
    if(NOT service_config MATCHES "\n# ${key}: ")
        message(FATAL_ERROR "config/gpuqd.yaml has no line '# ${key}: ' for the service")
    endif()
    string(REPLACE "\n# ${key}: " "\n${key}: " service_config "${service_config}")
endforeach()
string(REPLACE "are the\n# defaults." "are the\n# defaults, but for the service's four paths.\n#"
       service_config "${service_config}")
file(CONFIGURE OUTPUT gpuqd.yaml CONTENT "${service_config}" @ONLY)

# The licence of the Sobol numbers asks that their notice travel with a binary.
set(sobol_table ${PROJECT_SOURCE_DIR}/daemon/integrate/sampling/joe_kuo.inc)
file(READ ${sobol_table} notice)
string(REGEX REPLACE "\\*/.*" "" notice "${notice}")
string(REGEX REPLACE "(^/|\n )\\* ?" "\n" notice "${notice}")
file(CONFIGURE OUTPUT NOTICE CONTENT "gpuqd contains this data:\n${notice}" @ONLY)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${config}/gpuqd.yaml ${sobol_table})
configure_file(gpuqd.8.in gpuqd.8 @ONLY)

install(PROGRAMS gpuqd-service ${config}/gpuqd-batch TYPE BIN)
install(FILES gpuq.service DESTINATION lib/systemd/system)
install(FILES gpuq.sysusers DESTINATION lib/sysusers.d RENAME gpuq.conf)
install(FILES ${built}/gpuqd.yaml service.env ${config}/hostfile DESTINATION ${share}/etc)
install(PROGRAMS ${config}/gpuqd.sbatch ${config}/gpuqd.bsub DESTINATION ${share})
install(FILES ${built}/gpuqd.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
install(FILES ${built}/NOTICE TYPE DOC)
foreach(launcher gpuqd-service gpuqd-batch)
    file(CONFIGURE OUTPUT ${launcher}.8 CONTENT ".so man8/gpuqd.8\n")
    install(FILES ${built}/${launcher}.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
endforeach()
