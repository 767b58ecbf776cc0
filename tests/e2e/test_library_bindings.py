"""The functions of libgpuq that the Python package needs, from C, where the sanitizers see them."""


def test_what_bindings_stand_on(pool):
    pool.run_program("library_bindings")
