"""What was written against a release still works. Each folder of tests/released is one release."""

import re
import shutil
import subprocess
import sys

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from harness import (BUILD, GPUQD, KERNEL_CACHE, PATIENCE, ROOT, SANITIZERS, clean_environment,
                     parse_answer, run_cli)

RELEASES = sorted(path for path in (ROOT / "tests" / "released").iterdir() if path.is_dir())
HEADERS = ROOT / "client" / "include"
LIBRARY = BUILD / "lib" / "libgpuq.so"


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True,
                          timeout=PATIENCE, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_copies_are_untouched(release):
    run("sha256sum", "--check", "--strict", "SHA256SUMS", cwd=release)


# ---- The library ----

def headers_of(release):
    """Without comments, but for the word FROZEN before a struct that may not grow."""
    text = "".join(path.read_text() for path in sorted(release.glob("include/*.h")))
    return re.sub(r"/\*.*?\*/", lambda comment: "FROZEN" * comment[0].startswith("/* Frozen."),
                  text, flags=re.S)


def find_all(pattern, text):
    found = re.findall(pattern, text, re.M)
    assert found, f"nothing in the headers is like {pattern}"
    return found


def prototypes(text):
    found = find_all(r"^(GPUQ_API [^(]*?(\w+)\([^;]*;)", text)
    assert len(found) == text.count("\nGPUQ_API")
    return found


def assertions_about(text):
    """Lines of C that compile only beside headers that keep all that `text` declares."""
    def holds(condition):
        return f'_Static_assert({condition}, "{condition}");'

    for frozen, name, body in find_all(r"^(FROZEN\n)?typedef struct (\w+) \{([^}]*)\}", text):
        yield f"typedef struct {{{body}}} old_{name};"
        # The caller allocates a gpuq_error, and the library is not told its size.
        relation = "==" if frozen or name == "gpuq_error" else ">="
        yield holds(f"sizeof({name}) {relation} sizeof(old_{name})")
        for field in find_all(r"(\w+)(?:\[\w+\])?[,;]", body):
            if field != "reserved":
                new, old = (f"__typeof__((({kind} *)0)->{field})" for kind in (name, f"old_{name}"))
                yield holds(f"offsetof({name}, {field}) == offsetof(old_{name}, {field})")
                yield holds(f"__builtin_types_compatible_p({new} *, {old} *)")
    for name, body in find_all(r"^typedef enum (\w+) \{([^}]*)\}", text):
        yield holds(f"sizeof({name}) == sizeof(int)")
        yield from (holds(entry.strip().replace("=", "==")) for entry in body.split(","))
    for name, value in find_all(r"^#define (?!GPUQ_API|GPUQ_VERSION)(\w+) (.+)", text):
        yield holds(f"{name} == {value.strip()}")
    for name in find_all(r"^#define (\w+)\(", text):
        yield f"#ifndef {name}\n#error {name} is gone\n#endif"
    # A name must be declared already, and C lets it be declared again only with the same type.
    for declaration, name in prototypes(text) + find_all(r"^(typedef \w+ (\w+)\([^;]*;)", text):
        yield f"typedef __typeof__({name}) *has_{name}; {declaration}"


def test_headers_keep_every_declaration(release):
    source = "\n".join(["#include <gpuq.h>", *assertions_about(headers_of(release))])
    run("cc", "-std=c11", "-fsyntax-only", f"-I{HEADERS}", "-xc", "-", input=source)


def test_library_keeps_its_soname_and_functions(release):
    assert re.findall(r"\(SONAME\).*\[(.*)\]", run("readelf", "-d", LIBRARY)) == ["libgpuq.so.0"]
    exported = re.findall(r"^\w+ T (\w+)", run("nm", "-D", "--defined-only", LIBRARY), re.M)
    assert {name for _, name in prototypes(headers_of(release))} - set(exported) == set()


def test_program_runs_as_it_was_built_and_built_anew(release, start_daemon, tmp_path):
    daemon = start_daemon(2, config={"data_dirs": [str(tmp_path)]})
    for name, headers in ("released", release / "include"), ("rebuilt", HEADERS):
        run("cc", "-std=c11", "-Wall", "-Werror", "-Wno-deprecated-declarations", f"-I{headers}",
            release / "program.c", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}", "-lm",
            *[f"-fsanitize={SANITIZERS}", "-fno-sanitize-recover=all"] * bool(SANITIZERS),
            "-o", tmp_path / name)
        run(tmp_path / name, GPUQD, daemon.config_path, tmp_path, env=daemon.env, cwd=tmp_path)


# ---- The protocol ----

def facts_of_schema(folder, scratch):
    run("protoc", f"--proto_path={folder}", f"--descriptor_set_out={scratch}", "gpuq.proto")
    [schema] = FileDescriptorSet.FromString(scratch.read_bytes()).file

    def facts(scope, messages, enums):
        for enum in enums:
            yield from ((scope, enum.name, value.name, value.number) for value in enum.value)
        for message in messages:
            name = f"{scope}.{message.name}"
            yield name
            for field in message.field:
                oneof = field.HasField("oneof_index") and message.oneof_decl[field.oneof_index].name
                kind = field.label, field.type, field.type_name
                yield name, field.name, field.number, kind, oneof
            yield from facts(name, message.nested_type, message.enum_type)

    return {schema.syntax, *facts(schema.package, schema.message_type, schema.enum_type)}


def test_schema_keeps_every_message_field_and_value(release, tmp_path):
    then, now = (facts_of_schema(folder, tmp_path / "set") for folder in (release, ROOT / "proto"))
    assert then - now == set()


def test_client_of_the_released_schema(release, start_daemon, tmp_path):
    daemon = start_daemon(2, config={"data_dirs": [str(tmp_path)]})
    run("protoc", f"--proto_path={release}", f"--python_out={tmp_path}", "gpuq.proto")
    # In a process of its own, since protobuf holds one schema of a name.
    run(sys.executable, shutil.copy(release / "client.py", tmp_path), daemon.address, daemon.token,
        tmp_path)
    assert daemon.wait() == 0


# ---- The config ----

def test_daemon_starts_with_every_config_key(release, backend, tmp_path):
    config = shutil.copy(release / "gpuqd.yaml", tmp_path)
    (tmp_path / "data").mkdir()
    KERNEL_CACHE.mkdir(parents=True, exist_ok=True)
    (tmp_path / "kernels").symlink_to(KERNEL_CACHE.resolve())
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", "/CN=gpuq", "-keyout", "key.pem", "-out", "certificate.pem", cwd=tmp_path)
    env = clean_environment(tmp_path / "state")

    def ask(*arguments):
        return parse_answer(run_cli(env, "--json", *arguments, cwd=tmp_path))

    env["GPUQ_TOKEN"] = ask("token", "add", "ann", "--token-file", "named-tokens")["token"]
    run(GPUQD, "--config", config, "--check-config", env=env)
    try:
        up = ask("up", "--config", config, "--backend", backend, "--workers", 1)
        assert (up["tls"], up["bulk_path"], up["backend"]) == (True, "host", backend)
        assert up["ranks"][0]["computes"]
        assert ask("status", "--contact", "public.yaml")["user"] == "ann"
        assert ask("status", "--server", up["server"], "--certificate", "certificate.pem")["tls"]
    finally:
        down = run_cli(env, "down", "--json")
    assert parse_answer(down)["status"] == "stopped"
