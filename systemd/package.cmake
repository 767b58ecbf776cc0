# `cpack`, in the build directory, makes a tarball and, where dpkg's tools are there, a .deb of each
# component: gpuq-client, and gpuq with the daemon.
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
set(CPACK_GENERATOR TGZ)
if(DPKG_SHLIBDEPS)
    list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_VENDOR "The gpuq developers")
set(CPACK_PACKAGE_CONTACT "${CPACK_PACKAGE_VENDOR} <maintainers@gpuq.invalid>"
    CACHE STRING "The packages' maintainer, as NAME <ADDRESS>")
set(CPACK_PACKAGE_FILE_NAME gpuq-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})

set(debian ${CMAKE_CURRENT_LIST_DIR}/debian)
set(built ${PROJECT_BINARY_DIR}/debian)
string(TIMESTAMP package_date "%a, %d %b %Y %H:%M:%S +0000" UTC)
set(CPACK_GPUQ_CHANGELOG ${built}/changelog)
configure_file(${debian}/changelog.in ${CPACK_GPUQ_CHANGELOG} @ONLY)
configure_file(${debian}/client/shlibs.in ${built}/shlibs @ONLY)

set(CPACK_DEB_COMPONENT_INSTALL ON)
get_cmake_property(CPACK_COMPONENTS_ALL COMPONENTS) # or a lone one would be packed as gpuq
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_PRE_BUILD_SCRIPTS ${debian}/arrange.cmake)

set(CPACK_DEBIAN_CLIENT_PACKAGE_NAME gpuq-client)
set(CPACK_DEBIAN_CLIENT_DESCRIPTION
"This package holds the gpuq command, and the C library with its header. They
ask a gpuq daemon on this host or another, and need neither MPI nor CUDA.")
set(CPACK_DEBIAN_CLIENT_PACKAGE_SUGGESTS "bash-completion")
# Up to 0.1, the package gpuq held these files.
set(CPACK_DEBIAN_CLIENT_PACKAGE_REPLACES "gpuq (<< 0.2.0)")
set(CPACK_DEBIAN_CLIENT_PACKAGE_BREAKS "gpuq (<< 0.2.0)")
set(CPACK_DEBIAN_CLIENT_PACKAGE_CONTROL_EXTRA ${debian}/client/triggers ${built}/shlibs)

set(CPACK_DEBIAN_DAEMON_PACKAGE_NAME gpuq)
set(CPACK_DEBIAN_DAEMON_DESCRIPTION
"gpuq keeps MPI ranks, CUDA contexts, kernels and arrays warm, and answers
integrals and reductions that are given as formulas. It uses the CPU where
there is no GPU. This package holds the daemon and its systemd unit.")
# The CPU back end is faster with a compiler. The CUDA driver and NVRTC are opened if present.
string(JOIN ", " CPACK_DEBIAN_DAEMON_PACKAGE_DEPENDS "gpuq-client (= ${PROJECT_VERSION})" openmpi-bin
       openssl procps "systemd | systemd-sysusers")
set(CPACK_DEBIAN_DAEMON_PACKAGE_RECOMMENDS "gcc | c-compiler, libc6-dev")
set(CPACK_DEBIAN_DAEMON_PACKAGE_SUGGESTS "openssh-server")
file(GLOB CPACK_DEBIAN_DAEMON_PACKAGE_CONTROL_EXTRA ${debian}/daemon/*)

set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git/" "^${PROJECT_SOURCE_DIR}/build" "/__pycache__/")

include(CPack)
