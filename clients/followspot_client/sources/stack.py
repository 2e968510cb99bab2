"""An image file that holds several frames: a multi-page TIFF, or an animated WebP."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from os import PathLike
from pathlib import Path

from PIL import ExifTags, Image

from followspot_client.errors import BadFrameError, TruncatedSourceError
from followspot_client.images import PILLOW_ERRORS, page_pixels
from followspot_client.sources.base import Source, SourceFrame

STACK_SUFFIXES = {".tif", ".tiff", ".webp"}
_THUMBNAIL_OR_MASK = 0b101  # in a TIFF page's NewSubfileType


class ImageStack(Source):
    """Pages carry no time, so the frames have no timestamps."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.name = str(path)
        self.path = Path(path)
        self._pages, self._is_whole = _find_pages(self.path)
        self.frame_count: int = max(len(self._pages), 1)

    def frames(self) -> Iterator[SourceFrame]:
        return self.frames_from(0)

    def frames_from(self, first: int) -> Iterator[SourceFrame]:
        if first >= self.frame_count:
            return
        if self._pages in ([], [0]) and self._is_whole:
            yield SourceFrame.of_image(0, None, self.path.read_bytes(), self.name)
            return
        with Image.open(self.path) as image:
            for index, page in enumerate(self._pages[first:], first):
                try:
                    pixels = page_pixels(image, page, f"page {page + 1} of {self.name}")
                except BadFrameError as error:
                    yield SourceFrame.of_error(index, error)
                else:
                    yield SourceFrame.of_pixels(index, None, pixels)
        if not self._is_whole:
            raise TruncatedSourceError(
                f"{self.name} breaks off after {len(self._pages)} pages: "
                "the file is cut short or damaged"
            )


def _find_pages(path: Path) -> tuple[list[int], bool]:
    """The pages that are frames, and whether the file's list of pages ends as it should."""
    pages: list[int] = []
    if path.suffix.lower() not in STACK_SUFFIXES:
        return pages, True
    with suppress(*PILLOW_ERRORS), Image.open(path) as image:
        for page in count():
            try:
                image.seek(page)
            except EOFError:
                return pages, True
            kind = getattr(image, "tag_v2", {}).get(ExifTags.Base.NewSubfileType, 0)
            if not kind & _THUMBNAIL_OR_MASK:
                pages.append(page)
    return pages, not pages  # a file that cannot be opened is one bad frame
