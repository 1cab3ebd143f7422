"""An image's type and size, from its first bytes."""

import struct
from typing import NamedTuple

# The markers of JPEG's frame headers. The three that are left out are tables.
FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


class Header(NamedTuple):
    mime_type: str
    width: int
    height: int


def read_header(data: bytes) -> Header | None:
    """None unless it starts as a PNG, JPEG, GIF or WebP does."""
    try:
        if data.startswith(b"\x89PNG\r\n\x1a\n"):
            return Header("image/png", *struct.unpack_from(">II", data, 16))
        if data.startswith((b"GIF87a", b"GIF89a")):
            return Header("image/gif", *struct.unpack_from("<HH", data, 6))
        if data.startswith(b"\xff\xd8\xff"):
            return _jpeg(data)
        return _webp(data) if data.startswith(b"RIFF") else None
    except (struct.error, IndexError):
        return None


def _jpeg(data: bytes) -> Header:
    at = 2
    while data[at + 1] not in FRAMES:
        is_padding = data[at + 1] == 0xFF
        at += 1 if is_padding else 2 + struct.unpack_from(">H", data, at + 2)[0]
    height, width = struct.unpack_from(">HH", data, at + 5)
    return Header("image/jpeg", width, height)


def _webp(data: bytes) -> Header | None:
    match data[8:16]:
        case b"WEBPVP8 ":
            width, height = struct.unpack_from("<HH", data, 26)
            return Header("image/webp", width & 0x3FFF, height & 0x3FFF)
        case b"WEBPVP8L":
            (bits,) = struct.unpack_from("<I", data, 21)
            return Header("image/webp", (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1)
        case b"WEBPVP8X":
            sides = struct.unpack_from("3s3s", data, 24)
            return Header("image/webp", *(int.from_bytes(side, "little") + 1 for side in sides))
    return None
