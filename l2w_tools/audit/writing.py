"""Where the audit's notebook writes. It replaces the folder's earlier audit, and never one of its own inputs."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from l2w_lib.files import bundled
from l2w_lib.notebook import Run, out_folder
from l2w_lib.report import folder
from l2w_lib.settings import Settings
from l2w_tools.running.results import files_in


@dataclass(frozen=True)
class AuditRun(Run):
    earlier: set[str] = field(default_factory=set)  # an earlier audit's files, until their successors are ready
    precious: set[str] = field(default_factory=set)  # those of them that a command wrote, which this cannot make again

    def _replace(self, files: Mapping[str, bytes | Path], model: str | None) -> str | None:
        """A `model` replaces that earlier one, and any other file the rest."""
        tops = {name: Path(name).parts[0] for name in self.earlier}
        stale = {name for name, top in tops.items() if (top == model if model else top not in folder.MODELS)}
        notice = folder.replace(self.out, files, stale, audit=True, precious=self.precious)
        self.precious.difference_update(stale, files)
        self.earlier.difference_update(stale)
        self.earlier.update(files if model else ())
        return notice

    def write(self, name: str, text: str) -> None:
        self._write({name: text.encode(errors="replace") + b"\n"})

    def save_model(self, name: str, model: Any) -> None:
        """With None, only an earlier one is removed."""
        with tempfile.TemporaryDirectory() as scratch:
            if model:
                model.save(Path(scratch, name))
            self._write({file: Path(scratch, file) for file in files_in(Path(scratch))}, name)


def open_audit(s: Settings, name: str, synthetic: bool, inputs: Sequence[object]) -> AuditRun:
    out = out_folder(name)
    if folder.STAGE in out.parts:
        return AuditRun(s, out, synthetic)
    folder.require_room(out, folder.planned(bundled("notebooks") / f"{folder.AUDIT}.ipynb"), [*inputs, *s.inputs])
    return AuditRun(s, out, synthetic, folder.earlier_audit(out), folder.audit_by_command(out))
