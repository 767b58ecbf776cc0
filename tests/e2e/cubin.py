"""Reads what ptxas has noted in a cubin, which is an ELF file of 64 bits."""

import struct

SIZED_ATTRIBUTE = 4  # the format of one whose value follows its head
KERNEL_STACK = 0x12  # EIATTR_MIN_STACK_SIZE: of a kernel, with its deepest calls


def section(image, name):
    table, = struct.unpack_from("<Q", image, 0x28)
    stride, count, of_names = struct.unpack_from("<3H", image, 0x3a)
    heads = [struct.unpack_from("<I20xQQ", image, table + i * stride) for i in range(count)]
    names = heads[of_names][1]
    return next(image[start:start + size] for place, start, size in heads
                if image.startswith(name + b"\0", names + place))


def stack_bytes(image):
    """For each thread of its one kernel."""
    notes, at = section(image, b".nv.info"), 0
    while True:
        form, attribute, size = struct.unpack_from("<BBH", notes, at)
        if attribute == KERNEL_STACK:
            return struct.unpack_from("<4xI", notes, at + 4)[0]
        at += 4 + (size if form == SIZED_ATTRIBUTE else 0)
