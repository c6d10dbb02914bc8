"""The hash in kernel names: 64-bit libstdc++ `std::hash<std::string>`, which is MurmurHash64A."""

import struct

_MULTIPLIER = 0xC6A4A7935BD1E995
_SEED = 0xC70F6907
_SHIFT = 47
_MASK = 2**64 - 1


def std_hash(text: str) -> int:
    data = text.encode()
    whole = len(data) // 8 * 8
    state = _SEED ^ (len(data) * _MULTIPLIER & _MASK)
    for word in struct.unpack(f"<{whole // 8}Q", data[:whole]):
        word = word * _MULTIPLIER & _MASK
        state = (state ^ (word ^ word >> _SHIFT) * _MULTIPLIER) * _MULTIPLIER & _MASK
    if whole < len(data):
        state = (state ^ int.from_bytes(data[whole:], "little")) * _MULTIPLIER & _MASK
    state = (state ^ state >> _SHIFT) * _MULTIPLIER & _MASK
    return state ^ state >> _SHIFT
