# Writes OUTPUT, a C file that holds the text of FILES as the table of embedded.h,
# each under its path from ROOT.
set(arrays "")
set(rows "")
set(index 0)
foreach(path IN LISTS FILES)
    file(RELATIVE_PATH name ${ROOT} ${path})
    file(READ ${path} bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    string(APPEND arrays "static const unsigned char file${index}[] = {${bytes}0};\n")
    string(APPEND rows "    {\"${name}\", (const char *)file${index}},\n")
    math(EXPR index "${index} + 1")
endforeach()
file(WRITE ${OUTPUT} "#include \"daemon/jit/embedded.h\"\n${arrays}"
     "const struct embedded_file embedded_files[] = {\n${rows}};\n"
     "const size_t embedded_file_count = ${index};\n")
