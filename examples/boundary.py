import ctypes
import os

libc = ctypes.CDLL(None, use_errno=True)
print(libc.syscall(9999), ctypes.get_errno())
zero = os.open("/dev/zero", os.O_RDONLY)
print(libc.read(zero, ctypes.c_void_p(1), 10), ctypes.get_errno())

for name, size in [("bytes", 1), ("chunks", 4096)]:
    with open(name, "wb", buffering=0) as file:
        for start in range(0, 1_000_000, size):
            file.write(b"x" * min(size, 1_000_000 - start))
    print(name, os.path.getsize(name))
