"""COCO's object detection format, whose ids count from 1."""

import json
from collections.abc import Iterable
from typing import IO

from followspot.exports.base import Classes, Export, ExportFrame, rounded
from followspot.result import Status


class CocoExport(Export):
    """The annotations come first, so that only the images wait for the end."""

    suffix, media_type = ".json", "application/json"

    def __init__(self, file: IO[bytes], labelled: bool = False) -> None:
        super().__init__(file, labelled)
        self._classes, self._annotation_count = Classes(), 0
        self._images: list[str] = []
        self._put('{"info": {}, "licenses": [],\n"annotations": [')

    def _text(self, frame: ExportFrame) -> str:
        image_id, (width, height) = frame.number + 1, frame.size_wh
        image = {"id": image_id, "file_name": frame.image_name, "width": width, "height": height}
        self._images.append(json.dumps(image))
        text = ""
        for target, box in frame.examples():
            self._annotation_count += 1
            area, score = rounded((box.w * box.h, target.point.score))
            occluded = target.point.status == Status.OCCLUDED
            annotation = {
                "id": self._annotation_count,
                "image_id": image_id,
                "category_id": self._classes.number_of(target) + 1,
                "bbox": rounded(box),
                "area": area,
                "iscrowd": 0,
                "segmentation": [],
                "score": score,
                "attributes": {"track_id": target.id, "occluded": occluded},  # as CVAT names them
            }
            text += f"{',' * (self._annotation_count > 1)}\n{json.dumps(annotation)}"
        return text

    def _ending(self, frame_count: int) -> Iterable[str]:
        categories = [
            {"id": number + 1, "name": name, "supercategory": ""}
            for name, number in self._classes.numbers.items()
        ]
        yield '],\n"images": [\n' + ",\n".join(self._images)
        yield f'],\n"categories": {json.dumps(categories)}}}\n'
