"""NumPy arrays through the CLI."""

import io

import numpy as np


def scrambled(dtype, shape):
    """Any bits at all, NaNs with payloads among them."""
    dtype, count = np.dtype(dtype), int(np.prod(shape))
    data = np.random.default_rng(count).bytes(count * dtype.itemsize)
    values = np.frombuffer(data, "u1") % 2 == 0 if dtype == bool else np.frombuffer(data, dtype)
    return values.reshape(shape)


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def put(pool, name, array, *options, **more):
    done = pool.run("put", name, "-", *options, input=npy(array), text=False, **more)
    assert done.returncode == 0, done.stderr


def get(pool, name, **more):
    done = pool.run("get", name, "-o", "-", text=False, **more)
    assert done.returncode == 0, done.stderr
    return np.load(io.BytesIO(done.stdout))


def assert_same(got, sent):
    assert (got.dtype, got.shape) == (sent.dtype.newbyteorder("<"), sent.shape)
    native = sent.byteswap() if sent.dtype.byteorder == ">" else sent
    assert got.tobytes() == native.tobytes()


def listed(pool):
    return {array["name"]: array for array in pool.ask("ls")["arrays"]}


def file_of(daemon, name):
    (path,) = (daemon.home / "arrays").glob(f"*.{name}.*")
    return path
