"""libgpuq through ctypes: connections, and the requests that go over them."""
