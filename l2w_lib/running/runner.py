"""`l2w run`: check everything, then run the numbered notebooks in order."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from l2w_lib.config import Settings, unknown
from l2w_lib.data import corpus
from l2w_lib.errors import InputError
from l2w_lib.files import bundled
from l2w_lib.plugins import load_defense
from l2w_lib.profiles import differences_from_profile
from l2w_lib.running.execute import execute
from l2w_lib.running.results import files_in, provenance, publish, read_manifest, staging

# For the notebooks that need only some domains: the settings that name them.
DOMAINS_OF = {"01": ("domains",), "02": ("attack_pairs",)}
THEORY = ("09", "10")
ALL_DOMAINS = ("domains", "attack_pairs", "table3_pairs", "table4_pairs", "tuning_domain")


def notebooks(numbers: Sequence[str] | None) -> list[Path]:
    found = {path.stem: path for path in sorted(bundled("notebooks").glob("[0-9][0-9]_*.ipynb"))}
    for number in numbers or ():
        if not any(number in (name, name[:2]) for name in found):
            raise InputError(f"{unknown('notebook', number, found)} The notebooks are {', '.join(found)}.")
    return [path for name, path in found.items() if not numbers or name in numbers or name[:2] in numbers]


def _names(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else [name for part in value for name in _names(part)]


def check(s: Settings, chosen: list[Path]) -> None:
    """Refuse now what would otherwise fail an hour in."""
    for name in s.defenses:
        if ":" in name:
            load_defense(name)
    for path in chosen:
        fields = DOMAINS_OF.get(path.stem[:2], ALL_DOMAINS) + (("theory_domains",) if path.stem[:2] in THEORY else ())
        for domain in set(_names([getattr(s, field) for field in fields])):
            corpus.domain_reviews(s, domain)
    corpus.data_digests(s)


def check_scheduler(address: str) -> None:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install it with: pip install distributed") from None
    try:
        with Client(address, timeout=10) as client:
            if not client.nthreads():
                print("Waiting for a worker to join the scheduler.", file=sys.stderr)
                client.wait_for_workers(1)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {address}. Start one, or leave out --scheduler.") from None


def run(s: Settings, out: Path, only: Sequence[str] = (), scheduler: str | None = None) -> None:
    chosen = notebooks([number.zfill(2) for number in only] or s.notebooks)
    check(s, chosen)
    if scheduler:
        check_scheduler(scheduler)
    print(f"Profile {s.profile}, on {'synthetic' if s.synthetic else 'real'} reviews.", file=sys.stderr)
    parameters = {"profile": s.profile, "overrides": differences_from_profile(s)}
    records: dict[str, Any] = {}
    with staging(out) as stage:
        environment = {"L2W_OUT": str(stage.absolute()), "L2W_SCHEDULER": scheduler or ""}
        for path in chosen:
            print(path.stem, file=sys.stderr, flush=True)
            before, start = files_in(stage), time.monotonic()
            execute(path, stage / path.name, parameters, environment)
            seconds = round(time.monotonic() - start, 1)
            records[path.stem] = {"seconds": seconds, **parameters, "files": sorted(files_in(stage) - before)}

        earlier = {
            name: record for name, record in read_manifest(out).get("notebooks", {}).items() if name[0].isdigit()
        }
        kept = {name: record for name, record in earlier.items() if only and name not in records}
        replaced = {file for name, record in earlier.items() if name not in kept for file in record["files"]}
        records = dict(sorted((kept | records).items()))
        manifest = {
            **provenance(),
            "synthetic": s.synthetic,
            "parameters": s.model_dump(mode="json"),
            "data": corpus.data_digests(s),
            "seconds": {name: record["seconds"] for name, record in records.items()},
            "notebooks": records,
        }
        publish(stage, out, manifest, replaced)
    for name, record in kept.items():
        if _science(record) != _science(parameters):
            print(f"Note: {name} in this folder is from a run with other settings; see manifest.json.", file=sys.stderr)
    print(f"Done. Executed notebooks, tables/ and figures/ are in {out}")


def _science(record: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    return record["profile"], {name: value for name, value in record["overrides"].items() if name != "jobs"}
