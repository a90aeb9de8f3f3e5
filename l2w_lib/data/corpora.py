"""The layouts that a corpus may have. Each gives its domains as they were published, repeats included."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from l2w_lib.data import demo
from l2w_lib.data.readers import Reading, read_reviews
from l2w_lib.data.readers.labels import label_key
from l2w_lib.data.splits import Reviews
from l2w_lib.errors import InputError
from l2w_lib.plugins import is_spec, load_object

FILM_DOMAINS = ("MR", "imdb")  # in the corpus, but not Amazon products
# The files that are not plain UTF-8, as (encoding, errors). That of `dvd` has two characters that are cut short.
ENCODINGS = {"MR.task.train": ("latin-1",), "MR.task.test": ("latin-1",), "dvd.task.train": ("utf-8-sig", "replace")}
NOT_DOMAINS = {"", "readme", "license", "licence", "vectors", "thumbs", "desktop", "__macosx"}


class Corpus(Protocol):
    def domains(self) -> dict[str, Reviews]:
        """Labels are class numbers from 0, and mean the same in every domain."""


class Demo:
    def domains(self) -> dict[str, Reviews]:
        return {name: demo.reviews(name) for name in demo.DOMAINS}


def read_fdu(paths: list[Path]) -> Reviews:
    """`label<TAB>text` lines. One text of the corpus is empty."""
    texts = []
    labels = []
    for path in paths:
        if not path.is_file():
            raise InputError(f"{path} is missing. Download it again, or remove {paths[0].name} too.")
        try:
            content = path.read_text(*ENCODINGS.get(path.name, ("utf-8-sig",)))
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it as that, or download it again.") from None
        for number, line in enumerate(content.split("\n"), 1):
            label, _, text = line.partition("\t")
            if line.strip() and label.strip() not in ("0", "1"):
                raise InputError(f"{path}, line {number}: expected 0 or 1, a tab and a text. Download it again.")
            if text.strip():
                texts.append(text.strip())
                labels.append(int(label))
    return Reviews(texts, np.array(labels, np.int64))


def read_blitzer(folder: Path) -> Reviews:
    frame = read_reviews(folder).frame
    return Reviews(frame["text"].tolist(), (frame["label"] == "positive").to_numpy(np.int64))


@dataclass
class Amazon:
    """Blitzer's release, or Liu et al.'s copy of it."""

    root: Path

    def domains(self) -> dict[str, Reviews]:
        folders = [path.parent for path in self.root.glob("*/positive.review")]
        found = {folder.name.replace("_&_", "_"): read_blitzer(folder) for folder in folders}
        for path in self.root.glob("*.task.train"):
            found[path.name.removesuffix(".task.train")] = read_fdu([path, path.with_suffix(".test")])
        return {name: found[name] for name in sorted(found, key=lambda name: (name in FILM_DOMAINS, name))}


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


def open_corpus(where: str) -> Corpus:
    """`where` is `demo`, a path, or `module:Class`."""
    if where == "demo":
        return Demo()
    if is_spec(where):
        if not hasattr(kind := load_object(where), "domains"):
            raise InputError(f"{where} must be a class with domains(), which gives each domain's `Reviews` by name.")
        return kind()
    root = Path(where, "sorted_data") if Path(where, "sorted_data").is_dir() else Path(where)
    if not root.exists():
        raise InputError(f"There is no {where}. `corpus` is `fdu-mtl`, `demo`, a folder or file, or module:Class.")
    return Amazon(root) if any(root.glob("*.task.train")) or any(root.glob("*/positive.review")) else OwnFiles(root)
