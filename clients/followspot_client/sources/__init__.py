"""Videos, image folders and cameras, behind one interface."""

from os import PathLike
from pathlib import Path

from followspot_client.errors import SourceError
from followspot_client.sources.address import public_name
from followspot_client.sources.ahead import read_ahead
from followspot_client.sources.base import Display, Source, SourceFrame
from followspot_client.sources.folder import ImageFolder, list_images
from followspot_client.sources.mjpeg import MjpegCamera
from followspot_client.sources.rtsp import RtspCamera
from followspot_client.sources.stack import STACK_SUFFIXES, ImageStack
from followspot_client.sources.video import VideoFile
from followspot_client.sources.webcam import Webcam

__all__ = [
    "Display",
    "ImageFolder",
    "ImageStack",
    "MjpegCamera",
    "RtspCamera",
    "Source",
    "SourceFrame",
    "VideoFile",
    "Webcam",
    "list_images",
    "open_source",
    "read_ahead",
]


def open_source(source: str | int | PathLike[str]) -> Source:
    """A video, a folder or stack of images, a camera's number, or an RTSP or MJPEG address."""
    text = str(source)
    scheme, is_address, _ = text.lower().partition("://")
    if is_address and scheme in ("rtsp", "rtsps"):
        return RtspCamera(text)
    if is_address and scheme in ("http", "https"):
        return MjpegCamera(text)
    if is_address:
        raise SourceError(f"cannot read {public_name(text)}: use an rtsp:// or http:// address")
    path = Path(text)
    if isinstance(source, int) or (text.isdecimal() and not path.exists()):
        return Webcam(int(text))
    if path.is_dir():
        return ImageFolder(path)
    if not path.exists():
        # What precedes an "@" may be the password of an address that lacks its scheme.
        shown = f"…@{text.rpartition('@')[2]}" if "@" in text else text
        raise SourceError(
            f"{shown} does not exist: give a video, a folder of images, a camera number, "
            "or an rtsp:// or http:// address"
        )
    return ImageStack(path) if path.suffix.lower() in STACK_SUFFIXES else VideoFile(path)
