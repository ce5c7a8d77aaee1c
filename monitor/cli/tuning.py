"""Settings of the whole process, which a command may make and a library may not."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def one_blas_thread() -> None:
    """To be called before numpy is imported.

    The matrices are small: more threads cost more than they gain, and their number changes the last bits of a model.
    """
    for library in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(library, "1")


def reuse_memory() -> None:
    """Makes glibc keep freed blocks, in one heap for all threads.

    By default it asks the system anew for each window's arrays, and its heaps for each thread creep up in a long run.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_M_MMAP_THRESHOLD, 2**25), (_M_TRIM_THRESHOLD, 2**28), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)
