"""Frames as the image files that COCO and YOLO name."""

from followspot_client import Source, SourceFrame
from followspot_client.images import to_jpeg
from followspot_client.sources import ImageFolder


class Pictures:
    """A folder's images keep their names and bytes, if that tells the frames apart."""

    def __init__(self, source: Source) -> None:
        paths = source.paths if isinstance(source, ImageFolder) else []
        one_each = len({path.stem for path in paths}) == len(paths) == source.frame_count
        self._paths = paths if one_each else []

    def own_name(self, frame: SourceFrame) -> str | None:
        return self._paths[frame.index].name if self._paths else None

    def file(self, frame: SourceFrame) -> bytes:
        if self._paths:
            return self._paths[frame.index].read_bytes()
        return to_jpeg(frame.pixels)
