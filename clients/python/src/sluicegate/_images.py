"""Images in an answer. They are of no use to a model as base64 text."""

import base64
import re
from dataclasses import dataclass

from ._image_header import read_header

# One image that a provider doesn't take makes it refuse the whole request. These bounds suit Anthropic and OpenAI.
LONGEST_SIDE = 8_000
MOST_BASE64_BYTES = 5 << 20
MOST_IMAGES = 20
BASE64 = re.compile("[A-Za-z0-9+/]+={0,2}")


@dataclass(frozen=True)
class Image:
    data: str
    """In base64."""
    mime_type: str

    @property
    def url(self) -> str:
        """As a `data:` URL."""
        return f"data:{self.mime_type};base64,{self.data}"


def take_images(value: object) -> tuple[object, tuple[Image, ...], str]:
    """The value with a mention in place of each MCP image block's data, the images to show, and a word on the rest."""
    found: list[Image] = []

    def mentioned(part: object) -> object:
        if isinstance(part, list):
            return [mentioned(each) for each in part]
        if not isinstance(part, dict):
            return part
        if image := _image(part):
            found.append(image)
            return {**part, "data": f"(image {len(found)}, {len(image.data) // 4 * 3} bytes)"}
        return {key: mentioned(each) for key, each in part.items()}

    value = mentioned(value)
    shown = list(filter(None, map(_as_providers_take, found)))[:MOST_IMAGES]
    notice = (
        f"\n[{len(shown)} of {len(found)} images are shown: at most {MOST_IMAGES}, "
        f"each a PNG, JPEG, GIF or WebP of up to 3.75 MB and {LONGEST_SIDE} pixels a side.]"
    )
    return value, tuple(shown), notice if len(shown) < len(found) else ""


def _as_providers_take(image: Image) -> Image | None:
    """With the type that its bytes have, whatever it was labelled."""
    header = read_header(base64.b64decode(image.data)) if len(image.data) <= MOST_BASE64_BYTES else None
    fits = header and 0 < header.width <= LONGEST_SIDE and 0 < header.height <= LONGEST_SIDE
    return Image(image.data, header.mime_type) if header and fits else None


def _image(block: dict[str, object]) -> Image | None:
    data, mime_type = block.get("data"), block.get("mimeType")
    if block.get("type") != "image" or not isinstance(data, str) or not isinstance(mime_type, str):
        return None
    is_image = mime_type.startswith("image/") and len(data) % 4 == 0 and BASE64.fullmatch(data)
    return Image(data, mime_type) if is_image else None
