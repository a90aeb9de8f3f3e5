"""The result of reading a file, for programs and for people."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from l2w_lib.errors import counted

from .options import SEPARATOR_NAMES
from .table import Log, listing

if TYPE_CHECKING:
    import pandas as pd

_CHOICES = ("format", "encoding", "separator", "sheet", "header", "columns")


@dataclass(frozen=True, eq=False)
class Reading:
    """Texts and labels in `frame`, with an account of how they were read."""

    path: str
    frame: pd.DataFrame
    log: Log
    class_names: dict[Any, str] = field(default_factory=dict)  # by label, where the file names its codes

    def summary(self) -> dict[str, Any]:
        """Return the counts and choices, ready for `json.dumps`. A choice that does not apply is `None`."""
        counts = self.frame["label"].value_counts().sort_index()
        labels_per_text = self.frame.drop_duplicates(["text", "label"])["text"].value_counts()
        return {
            "path": self.path,
            "rows": len(self.frame),
            "labels": {str(label): int(count) for label, count in counts.items()},
            "class_names": {str(label): name for label, name in self.class_names.items()},
            "skipped": len(self.log.skipped),
            "skipped_rows": [
                {"line": row.line, "reason": reason} | ({"file": row.file} if row.file else {})
                for row, reason in self.log.skipped
            ],
            "duplicates": len(self.frame) - len(labels_per_text),
            "conflicts": int((labels_per_text > 1).sum()),
            **{name: self.log.choices.get(name) for name in _CHOICES},
            "notes": self.log.notes + self.log.doubts,
        }

    def warnings(self) -> list[str]:
        """Return what a user should know before trusting the rows: doubtful guesses and skipped rows."""
        found = list(self.log.doubts)
        if skipped := self.log.skipped:
            found.append(f"Skipped {counted(len(skipped), 'row')}: {'; '.join(self._skipped(3))}.")
        return found

    def describe(self) -> str:
        """Say how the file was understood, in a few lines."""
        summary = self.summary()
        separators = {character: name for name, character in reversed(SEPARATOR_NAMES.items())}
        header = summary["header"]
        facts = {
            "Format": summary["format"],
            "Encoding": summary["encoding"],
            "Separator": separators.get(summary["separator"], summary["separator"]),
            "Sheet": summary["sheet"],
            "Header": f"{self.log.unit} {header}" if header else "none" if "header" in self.log.choices else None,
            "Text": f"column {summary['columns']['text']!r}, first {listing([self.frame['text'].iloc[0]])}",
            "Label": f"column {summary['columns']['label']!r}",
            "Classes": ", ".join(f"{label!r} ({count:,})" for label, count in summary["labels"].items()),
            "Names": ", ".join(f"{label} is {name!r}" for label, name in self.class_names.items()) or None,
            "Repeats": f"{summary['duplicates']:,}"
            + (
                f", kept; {counted(summary['conflicts'], 'text')} with differing labels"
                if summary["duplicates"]
                else ""
            ),
            "Skipped": f"{summary['skipped']:,}",
        }
        lines = [f"{self.path}: {counted(summary['rows'], 'row')}"]
        lines += [f"  {name:<11}{fact}" for name, fact in facts.items() if fact is not None]
        lines += [f"    {line}" for line in self._skipped(10)]
        lines += [f"Note: {note}" for note in self.log.notes] + [f"Warning: {doubt}" for doubt in self.log.doubts]
        return "\n".join(lines)

    def _skipped(self, most: int) -> list[str]:
        lines = [f"{self.log.place(row)}: {reason}" for row, reason in self.log.skipped[:most]]
        return lines + ([f"and {more:,} more"] if (more := len(self.log.skipped) - most) > 0 else [])
