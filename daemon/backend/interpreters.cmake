# The kernels' interpreted forms: builds those of the CPU, and writes the tables of interpreters.h.
# Sets interpreter_sources, which go into the daemon.

# The names are those of enum cpu_arch.
set(kernel_flags -DTEAM=1 -O2 -fno-math-errno -fno-trapping-math -fno-strict-aliasing
                 -ffp-contract=off)
set(flags_of_GENERIC -DLANES=2)
set(flags_of_SSE2 -DLANES=2)
set(flags_of_AVX2 -DLANES=4 -march=x86-64-v3)
set(flags_of_AVX512 -DLANES=8 -march=x86-64-v4)

include(CheckSymbolExists)
include(CheckCSourceRuns)
include(CheckLibraryExists)
check_symbol_exists(__x86_64__ "" IS_X86_64)
set(archs GENERIC)
set(vector_math 0)
if(IS_X86_64)
    set(archs SSE2 AVX2 AVX512)
    check_library_exists(mvec _ZGVdN4v_exp "" HAS_LIBMVEC)
    check_library_exists(mvec _ZGVdN4v_expm1 "" HAS_LIBMVEC_2_35)
    if(HAS_LIBMVEC_2_35)
        set(vector_math 2)
    elseif(HAS_LIBMVEC)
        set(vector_math 1)
    endif()
endif()
list(APPEND kernel_flags -DVECTOR_MATH=${vector_math})
set(interpreter_libraries m)
if(vector_math)
    list(PREPEND interpreter_libraries mvec)
endif()

if(GPUQ_HOST_ARCH_ONLY AND IS_X86_64)
    set(CMAKE_REQUIRED_INCLUDES ${PROJECT_SOURCE_DIR})
    foreach(arch IN LISTS archs)
        check_c_source_runs("#include \"daemon/backend/cpu/arch.h\"
            int main(void) { return cpu_best_arch() < CPU_${arch}; }" HOST_RUNS_${arch})
        if(HOST_RUNS_${arch})
            set(archs ${arch})
        endif()
    endforeach()
    unset(CMAKE_REQUIRED_INCLUDES)
endif()

set(folder ${CMAKE_CURRENT_BINARY_DIR}/interpreters)
set(interpreted_code "#include \"daemon/formula/interpret/interpreted.cuh\"")
file(CONFIGURE OUTPUT ${folder}/generated.h CONTENT "${interpreted_code}\n")
set(interpreter_sources ${folder}/tables.c)

# By a command of its own, as no flag of the build may reach it that the JIT's compiles lack.
# With -fPIC, each read of a thread-local setting would spill the vector registers.
function(add_interpreter_object source arch name)
    set(object ${folder}/${name}.o)
    add_custom_command(
        OUTPUT ${object}
        COMMAND ${CMAKE_C_COMPILER_LAUNCHER} ${CMAKE_C_COMPILER} ${kernel_flags} ${flags_of_${arch}}
                -DINTERPRETED=1 -Dgpuq_kernel=${name} -Dinterpret=interpret_on_${arch}
                -Werror=undef -Werror=implicit-function-declaration -fPIE
                -I${PROJECT_SOURCE_DIR} -I${folder} -MD -MF ${object}.d -o ${object} -x c -c ${source}
        DEPENDS ${source}
        DEPFILE ${object}.d
        COMMENT "Building ${name}"
        VERBATIM)
    set(interpreter_sources ${interpreter_sources} ${object} PARENT_SCOPE)
endfunction()

set(arch_rows "")
foreach(arch IN LISTS archs)
    add_interpreter_object(${CMAKE_CURRENT_SOURCE_DIR}/formula/interpret/interpreter.cuh ${arch}
                           interpreter_${arch})
    string(JOIN "\", \"" flags ${kernel_flags} ${flags_of_${arch}})
    string(APPEND arch_rows "    [CPU_${arch}] = (const char *const[]){\"${flags}\", NULL},\n")
endforeach()

set(declarations "")
set(rows "")
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS *.cu)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernels})
foreach(kernel IN LISTS kernels)
    file(STRINGS ${kernel} line REGEX "^#define BUILT_FOR_TEAMS ")
    string(REGEX MATCH "TEAMS [0-9, ]+" line "${line}")
    string(REGEX MATCHALL "[0-9]+" teams "${line}")
    if(NOT teams)
        continue()
    endif()
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${kernel})
    set(entries "")
    foreach(arch IN LISTS archs)
        string(MAKE_C_IDENTIFIER ${path}_${arch} name)
        add_interpreter_object(${kernel} ${arch} ${name})
        string(APPEND declarations "cpu_kernel_entry ${name};\n")
        string(APPEND entries "[CPU_${arch}] = ${name}, ")
    endforeach()
    foreach(team IN LISTS teams)
        string(APPEND rows "    {\"${path}\", ${team}, {${entries}}},\n")
    endforeach()
endforeach()

string(REPLACE "\"" "\\\"" quoted_code "${interpreted_code}")
file(CONFIGURE OUTPUT ${folder}/tables.c @ONLY CONTENT [[
#include "daemon/backend/interpreters.h"
@declarations@
const struct interpreted_form interpreted_forms[] = {
@rows@    {0}};
const unsigned interpreted_form_count = sizeof interpreted_forms / sizeof *interpreted_forms - 1;
const char interpreted_code[] = "@quoted_code@";
const char *const *const cpu_kernel_flags[CPU_ARCHS] = {
@arch_rows@};
const uint32_t cpu_vector_math = @vector_math@;
]])
