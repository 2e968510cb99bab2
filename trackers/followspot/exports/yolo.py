"""A data set as Ultralytics lays it out, in a zip archive."""

from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import IO
from zipfile import ZipFile, ZipInfo

import yaml

from followspot.exports.base import DEFAULT_LABEL, Classes, Export, ExportFrame

_SUBSET = "train"


class YoloExport(Export):
    suffix, media_type = ".zip", "application/zip"

    def __init__(self, file: IO[bytes], labelled: bool = False) -> None:
        super().__init__(file, labelled)
        self._classes, self._archive = Classes(), ZipFile(file, "w")

    def _text(self, frame: ExportFrame) -> str:
        width, height = frame.size_wh
        lines = []
        for target, box in frame.examples():
            share = box.rescaled(1 / width, 1 / height)
            numbers = " ".join(f"{number:.6f}" for number in (*share.center_xy, share.w, share.h))
            lines.append(f"{self._classes.number_of(target)} {numbers}\n")
        if frame.image:
            self._add(f"images/{_SUBSET}/{frame.image_name}", frame.image())
        self._add(f"labels/{_SUBSET}/{PurePosixPath(frame.image_name).stem}.txt", "".join(lines))
        return ""

    def _ending(self, frame_count: int) -> Iterable[str]:
        names = dict(enumerate(self._classes.numbers or [DEFAULT_LABEL]))
        # Ultralytics refuses a data set without `val`.
        description = {"train": f"images/{_SUBSET}", "val": f"images/{_SUBSET}", "names": names}
        self._add("data.yaml", yaml.safe_dump(description, sort_keys=False))
        self._archive.close()
        return ()

    def _add(self, name: str, content: str | bytes) -> None:
        member = ZipInfo(name)  # without the time, so that equal tracks give equal bytes
        member.external_attr = 0o644 << 16
        self._archive.writestr(member, content)
