"""A corpus of the user's own files, or Blitzer's release of the Amazon reviews."""

from pathlib import Path
from typing import Any

import numpy as np

from l2w_lib.data.corpus import Amazon, Corpus
from l2w_lib.data.splits import Reviews
from l2w_lib.errors import InputError
from l2w_tools.readers import Reading, read_reviews
from l2w_tools.readers.labels import label_key

NOT_DOMAINS = {"", "readme", "license", "licence", "vectors", "thumbs", "desktop", "__macosx"}


def read_blitzer(folder: Path) -> Reviews:
    frame = read_reviews(folder).frame
    return Reviews(frame["text"].tolist(), (frame["label"] == "positive").to_numpy(np.int64))


class Blitzer(Amazon):
    def read(self) -> dict[str, Reviews]:
        folders = [path.parent for path in self.root.glob("*/positive.review")]
        return {folder.name.replace("_&_", "_"): read_blitzer(folder) for folder in folders} | super().read()


class OwnFiles:
    """A folder with a file for each domain, or one file with a column `domain`."""

    def __init__(self, path: Path) -> None:
        self.readings: list[Reading] = []
        self.frames: dict[str, Any] = {}
        if path.is_dir():
            for file in sorted(path.iterdir()):
                if (name := file.name.partition(".")[0]).lower() not in NOT_DOMAINS and not name.startswith("~$"):
                    if name in self.frames:
                        raise InputError(f"{path} has two files for the domain {name}. Join them, or rename one.")
                    self.frames[name] = self._read(file)
        else:
            self.frames = dict(list(self._read(path, group_column="domain").groupby("domain")))
        self.classes = sorted({label for frame in self.frames.values() for label in frame["label"]})

    def _read(self, path: Path, **options: str) -> Any:
        reading = read_reviews(path, **options)
        self.readings.append(reading)
        names = reading.class_names
        return reading.frame.assign(label=[label_key(names.get(label, label)) for label in reading.frame["label"]])

    def domains(self) -> dict[str, Reviews]:
        for name, frame in self.frames.items():
            if len(own := sorted(set(frame["label"]))) < len(self.classes):
                raise InputError(
                    f"The domain {name} has the labels {', '.join(own)}, and the whole corpus has "
                    f"{', '.join(self.classes)}. Every domain needs every class, under the same name."
                )
        return {
            name: Reviews(frame["text"].tolist(), frame["label"].map(self.classes.index).to_numpy(np.int64))
            for name, frame in self.frames.items()
        }


def open_files(root: Path) -> Corpus:
    return Blitzer(root) if any(root.glob("*/positive.review")) else OwnFiles(root)
