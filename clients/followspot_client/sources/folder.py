"""A folder of images."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from natsort import natsorted, ns

from followspot_client.errors import SourceError
from followspot_client.sources.base import Source, SourceFrame
from followspot_client.sources.stack import ImageStack

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".pgm", ".ppm"}


def list_images(folder: str | PathLike[str]) -> list[Path]:
    """A folder's images in natural order (2 before 10), without hidden or other files."""
    images = (
        path
        for path in Path(folder).iterdir()
        if path.suffix.lower() in IMAGE_SUFFIXES
        and not path.name.startswith(".")
        and path.is_file()
    )
    return natsorted(images, key=lambda path: path.stem, alg=ns.IGNORECASE)


class ImageFolder(Source):
    """Images carry no time, so the frames have no timestamps."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.name = str(folder)
        self.paths = list_images(folder)
        if not self.paths:
            raise SourceError(
                f"{folder} holds no images: name the folder that has the frames themselves"
            )
        self._files = [ImageStack(path) for path in self.paths]
        self.frame_count = sum(file.frame_count for file in self._files)

    def frames(self) -> Iterator[SourceFrame]:
        return self.frames_from(0)

    def frames_from(self, first: int) -> Iterator[SourceFrame]:
        start = 0
        for file in self._files:
            for frame in file.frames_from(max(first - start, 0)):
                frame.index += start
                yield frame
            start += file.frame_count
