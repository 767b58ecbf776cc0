"""The ctypes structs and constants against gpuq.h, as the C compiler sees it."""

import ctypes
import os
import re
import subprocess

from gpuq import errors
from gpuq._client import abi, library
from harness import ROOT

KINDS = {
    ctypes.c_double: "double",
    ctypes.c_bool: "bool",
    ctypes.c_uint32: "uint32_t",
    ctypes.c_uint64: "uint64_t",
    ctypes.c_char_p: "const char *",
}


def assertions():
    for name, value in vars(abi).items():
        if name.isupper() and isinstance(value, int | float):
            yield f"GPUQ_{name} == {value}{'u' if value > 0 else ''}"
        if not isinstance(value, type) or value.__bases__ != (ctypes.Structure,):
            continue
        struct = "gpuq" + re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)
        yield f"sizeof({struct}) == {ctypes.sizeof(value)}"
        for field, kind in value._fields_:
            member = f"(({struct} *)0)->{field}"
            yield f"offsetof({struct}, {field}) == {getattr(value, field).offset}"
            yield f"sizeof({member}) == {ctypes.sizeof(kind)}"
            if kind in KINDS:
                yield f"_Generic({member}, {KINDS[kind]}: 1, default: 0)"


def compile_with(conditions):
    source = "#include <gpuq.h>\n" + "".join(
        f'_Static_assert({condition}, "{condition}");\n' for condition in conditions
    )
    command = [os.environ.get("CC", "cc"), "-fsyntax-only", f"-I{ROOT}/client/include", "-xc", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True)


def test_structs_and_constants_match_the_header():
    conditions = list(assertions())
    assert "offsetof(gpuq_range, upper) == 16" in conditions
    done = compile_with(conditions)
    assert done.returncode == 0, done.stderr
    assert compile_with(["offsetof(gpuq_range, upper) == 8"]).returncode != 0


def test_every_status_has_a_class_of_its_own():
    header = (ROOT / "client/include/gpuq.h").read_text()
    assert len(library.STATUSES) == len(re.findall(r"GPUQ_ERR_\w+ = \d+", header))
    kinds = {type(errors.for_status(status, "")) for status in library.STATUSES.values()}
    assert len(kinds - {errors.Error}) == len(library.STATUSES)
    later = errors.for_status("newer", "a\nb")
    assert (type(later), later.status) == (errors.Error, "newer")
    assert str(errors.NotFoundError("a\nb")) == "a\nb"
