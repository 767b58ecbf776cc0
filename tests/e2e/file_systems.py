"""Files that block, and disks that are full or read-only."""

import contextlib
import ctypes
import errno
import fcntl
import os
import select
import signal
import stat
import struct
import threading

import pytest

from harness import wait_until

LIBC = ctypes.CDLL(None, use_errno=True)
MS_RDONLY, MS_REMOUNT = 1, 32
MNT_DETACH = 2


@contextlib.contextmanager
def leased(path):
    """Others' opens wait, as they do for a file that a Samba or NFS client holds."""
    def take():
        with contextlib.suppress(BlockingIOError):  # someone still has it open
            return fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_WRLCK) == 0

    fd = os.open(path, os.O_RDWR)
    try:
        fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGURG)  # which is ignored
        wait_until(take, "a lease")
        yield lambda: fcntl.fcntl(fd, fcntl.F_GETLEASE) != fcntl.F_WRLCK  # whether anyone has tried
    finally:
        os.close(fd)


def mount(kind, folder, options, flags=0):
    if LIBC.mount(b"gpuq-test", bytes(folder), kind.encode(), ctypes.c_ulong(flags),
                  options.encode()) != 0:
        pytest.skip(f"cannot mount {kind}: {os.strerror(ctypes.get_errno())}")


@contextlib.contextmanager
def mounted(kind, folder, options):
    folder.mkdir()
    mount(kind, folder, options)
    try:
        yield
    finally:
        LIBC.umount2(bytes(folder), MNT_DETACH)


def make_read_only(folder):
    mount("tmpfs", folder, "", MS_REMOUNT | MS_RDONLY)


class HangingFiles(threading.Thread):
    """A folder of `files`, served through FUSE (see linux/fuse.h). While `hang` holds a name, all
    calls about that file wait; or, given an offset, the reads of that byte."""

    LOOKUP, GETATTR, OPEN, READ, RELEASE, INIT, INTERRUPT = 1, 3, 14, 15, 18, 26, 36
    FORGETS = 2, 42
    PARALLEL_DIROPS, DIRECT_IO = 1 << 18, 1

    def __init__(self, folder):
        super().__init__()
        self.folder, self.files, self.hang = folder, {}, {}
        self.waiting = {}
        self.is_closing = False
        self.stack = contextlib.ExitStack()

    def __enter__(self):
        try:
            self.fd = os.open("/dev/fuse", os.O_RDWR | os.O_NONBLOCK)
        except OSError as error:
            pytest.skip(f"cannot use FUSE: {error}")
        self.stack.callback(os.close, self.fd)
        self.stack.enter_context(mounted("fuse", self.folder, f"fd={self.fd},rootmode=40000,"
                                         f"user_id={os.getuid()},group_id={os.getgid()}"))
        self.start()
        return self

    def __exit__(self, *_):
        self.is_closing = True
        self.join()
        self.stack.close()

    def run(self):
        while not self.is_closing:
            with contextlib.suppress(BlockingIOError, FileNotFoundError):  # it was withdrawn
                if select.select([self.fd], [], [], 0.01)[0]:
                    self.take(os.read(self.fd, 1 << 20))
                for number, call in list(self.waiting.items()):
                    if (answer := self.answer(*call)) is not None:
                        del self.waiting[number]
                        self.reply(number, answer)

    def take(self, message):
        _, opcode, number, node = struct.unpack_from("<IIQQ", message)
        body = message[40:]
        if opcode == self.INTERRUPT:  # so that a process can be killed, as on NFS
            (number,) = struct.unpack("<Q", body)
            if self.waiting.pop(number, None):
                self.reply(number, errno.EINTR)
        elif opcode not in self.FORGETS:
            self.waiting[number] = opcode, node, body

    def reply(self, number, answer):
        error, data = (-answer, b"") if isinstance(answer, int) else (0, answer)
        os.write(self.fd, struct.pack("<IiQ", 16 + len(data), error, number) + data)

    def attributes(self, node, name):
        mode, size = (stat.S_IFREG, len(self.files[name])) if name else (stat.S_IFDIR, 0)
        return struct.pack("<6Q10I", node, size, 0, 0, 0, 0, 0, 0, 0, mode | 0o755, 1, *[0] * 5)

    def answer(self, opcode, node, body):
        """Bytes, an errno, or None to wait."""
        names = [None, None, *self.files]
        name = body[:-1].decode() if opcode == self.LOOKUP else names[node]
        if opcode == self.INIT:
            return struct.pack("<4I2HI40x", 7, 26, 0, self.PARALLEL_DIROPS, 0, 0, 4096)
        if opcode == self.RELEASE:
            return b""
        if name in self.hang and self.hang[name] is None:
            return None
        if opcode == self.LOOKUP:
            if name not in self.files:
                return errno.ENOENT
            node = names.index(name)
            return struct.pack("<Q32x", node) + self.attributes(node, name)
        if opcode == self.GETATTR:
            return bytes(16) + self.attributes(node, name)
        if opcode == self.OPEN:
            return struct.pack("<QI4x", 0, self.DIRECT_IO)
        if opcode == self.READ:
            offset, size = struct.unpack_from("<8xQI", body)
            is_held = offset <= self.hang.get(name, -1) < offset + size
            return None if is_held else self.files[name][offset:offset + size]
        return errno.ENOSYS
