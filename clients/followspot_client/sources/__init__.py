"""Videos, image folders and cameras, behind one interface."""

from os import PathLike
from pathlib import Path

from followspot_client.errors import SourceError
from followspot_client.sources.address import public_name
from followspot_client.sources.ahead import read_ahead
from followspot_client.sources.base import Display, Source, SourceFrame
from followspot_client.sources.folder import ImageFolder, list_images
from followspot_client.sources.mjpeg import MjpegCamera
from followspot_client.sources.network import SCHEMES, NetworkStream
from followspot_client.sources.reel import Reel
from followspot_client.sources.seeking import SeekableVideo
from followspot_client.sources.stack import STACK_SUFFIXES, ImageStack
from followspot_client.sources.video import Recording, StandardInput, VideoFile
from followspot_client.sources.web import RemoteVideo, open_web_source
from followspot_client.sources.webcam import Webcam

__all__ = [
    "Display",
    "ImageFolder",
    "ImageStack",
    "MjpegCamera",
    "NetworkStream",
    "Recording",
    "Reel",
    "RemoteVideo",
    "SeekableVideo",
    "Source",
    "SourceFrame",
    "StandardInput",
    "VideoFile",
    "Webcam",
    "list_images",
    "open_source",
    "read_ahead",
]


def open_source(source: str | int | PathLike[str]) -> Source:
    """A video, a folder or stack of images, a camera's number, an address, or - for a pipe."""
    text = str(source)
    scheme, is_address, _ = text.lower().partition("://")
    if source == "-":
        return StandardInput()
    if is_address and scheme in SCHEMES:
        return NetworkStream(text)
    if is_address and scheme in ("http", "https"):
        return open_web_source(scheme + text[len(scheme) :])
    if is_address:
        known = ", ".join((*SCHEMES, "http or https"))
        raise SourceError(f"cannot read {public_name(text)}: an address starts with {known}")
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
