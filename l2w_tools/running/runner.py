"""`l2w run`: check everything, then run the numbered notebooks."""

import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from l2w_lib import registry
from l2w_lib.data import corpus, download
from l2w_lib.errors import InputError, unknown
from l2w_lib.files import bundled
from l2w_lib.registry import is_spec, load_defense, load_object
from l2w_lib.report.folder import read_manifest
from l2w_lib.settings import LEAST_THEORY_DOMAINS, Settings, differences_from_profile
from l2w_lib.steps.arithmetic import fingerprint
from l2w_lib.steps.kept import files as kept_outcomes
from l2w_lib.steps.kept import provenance
from l2w_lib.steps.workers import PROCESSES, shared_workers
from l2w_tools import checks
from l2w_tools.running.execute import Job, execute_all
from l2w_tools.running.results import gather, publish, relink, staging

MOST_KERNELS = 4  # each holds half a gigabyte, and mostly waits for the workers
LONGEST = ("08", "12")  # side by side, these start first: at the end they would leave the other cores idle
ORIGIN = ("commit", "hardware", "fingerprint")  # kept for each notebook, since `--only` may run it later and elsewhere
# For the notebooks that need only some domains: the settings that name them.
DOMAINS_OF = {
    "01": ("domains",),
    "02": ("attack_pairs",),
    "12": ("table3_pairs", "tuning_domain"),
    "13": ("table3_pairs", "tuning_domain"),
}
THEORY = ("09", "10")
ALL_DOMAINS = ("domains", "attack_pairs", "table3_pairs", "table4_pairs", "tuning_domain")
# The kinds of base that a notebook can study, where that is not all.
BASES_OF = dict.fromkeys(("03", "04", "06"), registry.TRAINABLE) | dict.fromkeys(
    ("00", "08", "09", "10", "11"), registry.LSTM_ONLY
)


def notebooks(numbers: Sequence[str] | None) -> list[Path]:
    found = {path.stem: path for path in sorted(bundled("notebooks").glob("[0-9][0-9]_*.ipynb"))}
    for number in numbers or ():
        if not any(number in (name, name[:2]) for name in found):
            raise InputError(f"{unknown('notebook', number, found)} The notebooks are {', '.join(found)}.")
    return [path for name, path in found.items() if not numbers or name in numbers or name[:2] in numbers]


def _names(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else [name for part in value for name in _names(part)]


def obstacle(s: Settings, number: str) -> str | None:
    """Why a notebook cannot run with this data or base."""
    if number in THEORY and len(s.theory_domains) < LEAST_THEORY_DOMAINS:
        return f"it needs {LEAST_THEORY_DOMAINS} domains, and there are {len(s.theory_domains)}."
    if registry.base_kind(s.base) not in BASES_OF.get(number, registry.ANY_BASE):
        return f"it studies what cannot be done on the base {s.base}."
    if number in ("12", "13"):  # their two files may be missing from an L2W_DATA that serves every other notebook
        try:
            if s.synonym_table == "counter-fitted":
                download.synonyms_file()
            if corpus.is_sentiment(s) and not s.synthetic:
                download.advglue_file()
        except InputError as error:
            return str(error)
    return None


def check(s: Settings, chosen: list[Path]) -> None:
    """Refuse now what would otherwise fail an hour in."""
    for name in filter(is_spec, [*s.defenses, s.base, *s.bases]):
        load_defense(name)
    for name in filter(is_spec, [*s.attacks, s.candidates]):
        load_object(name)
    for name in s.defenses:
        registry.require_works_on(name, s.base)
    numbers = [path.stem[:2] for path in chosen]
    fields = {field for number in numbers for field in DOMAINS_OF.get(number, ALL_DOMAINS)}
    fields |= {"theory_domains" for number in numbers if number in THEORY}
    for domain in sorted(set(_names([getattr(s, field) for field in fields]))):
        reviews = corpus.domain_reviews(s, domain)
        checks.require_enough(reviews, corpus.class_names(s), f"the domain {domain}", rows=50, each=5)
    for reading in getattr(corpus.open_corpus(corpus.location(s)), "readings", []):
        for message in reading.warnings():
            print(f"Warning: {reading.path}: {message}", file=sys.stderr)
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


def _side_by_side(
    s: Settings, paths: list[Path], stage: Path, parameters: dict[str, Any], scheduler: str | None
) -> dict[Path, float]:
    """Each notebook writes to a folder of its own in `stage`. Their steps share `jobs` workers, or the cluster."""
    paths = sorted(paths, key=lambda path: s.jobs == 1 or path.stem[:2] not in LONGEST)
    jobs = [
        Job(
            path,
            stage / path.name,
            {"L2W_OUT": str(stage.absolute() / path.stem), "L2W_NOTEBOOK": path.stem[:2]},
            f"[{number}/{len(paths)}] {path.stem}",
        )
        for number, path in enumerate(paths, 1)
    ]
    for path in paths:
        (stage / path.stem).mkdir()
    with ExitStack() as stack:
        workers = {} if scheduler or s.jobs == 1 else stack.enter_context(shared_workers(s.jobs, PROCESSES))
        return execute_all(jobs, parameters, {"L2W_SCHEDULER": scheduler or "", **workers}, min(s.jobs, MOST_KERNELS))


def run(s: Settings, out: Path, only: Sequence[str] = (), scheduler: str | None = None) -> None:
    wanted = notebooks([number.zfill(2) for number in only] or s.notebooks)
    skipped = {path.stem: reason for path in wanted if (reason := obstacle(s, path.stem[:2]))}
    to_run = [path for path in wanted if path.stem not in skipped]
    if not to_run:
        raise InputError(" ".join(f"{name} cannot run: {reason}" for name, reason in skipped.items()))
    check(s, to_run)
    if scheduler:
        check_scheduler(scheduler)
    print(f"Profile {s.profile}, on {'synthetic' if s.synthetic else 'real'} reviews.", file=sys.stderr)
    parameters = {"profile": s.profile, "overrides": differences_from_profile(s)}
    for name, reason in skipped.items():
        print(f"{name} is skipped: {reason}", file=sys.stderr)
    with staging(out, to_run, inputs=s.inputs) as stage:
        start = time.monotonic()
        if s.portable and not (scheduler or s.redraw):
            fingerprint()  # now, since the notebooks end the resource tracker that its process would need
        seconds = _side_by_side(s, to_run, stage, parameters, scheduler)
        beside = [path.name for path in notebooks(None) if path in to_run or (only and (out / path.name).is_file())]
        for path in to_run:
            relink(stage / path.name, out, beside)
        now = provenance() | {"fingerprint": None if scheduler else _fingerprint(s)}
        shared = parameters | {key: now[key] for key in ORIGIN}
        records = {
            path.stem: {"seconds": seconds[path], **shared, "files": sorted([path.name, *gather(stage, path.stem)])}
            for path in to_run
        }
        earlier = _earlier_records(out, s)
        kept = {name: record for name, record in earlier.items() if only and name not in records}
        records = dict(sorted((kept | records).items()))
        manifest = {
            **now,
            "synthetic": s.synthetic,
            "parameters": s.model_dump(mode="json"),
            "data": corpus.data_digests(s),
            "seconds": {name: record["seconds"] for name, record in records.items()},
            "elapsed": round(time.monotonic() - start, 1),  # of this command; notebooks overlap in time
            "notebooks": records,
            "skipped": skipped,
        }
        publish(stage, out, manifest)
    for name, record in kept.items():
        if record["other_settings"]:
            print(f"Note: {name} in this folder is from a run with other settings; see manifest.json.", file=sys.stderr)
    print(f"Done. Executed notebooks, tables/ and figures/ are in {out}")


def _fingerprint(s: Settings) -> str | None:
    """None unless all of the small models' work was done with one arithmetic that other machines can have too."""
    if not s.portable or s.device not in ("auto", "cpu"):
        return None
    found = {outcomes.fingerprint for outcomes in kept_outcomes(s)} | (set() if s.redraw else {fingerprint()})
    return found.pop() if len(found) == 1 else None


def _earlier_records(out: Path, s: Settings) -> dict[str, dict[str, Any]]:
    """Each takes from its manifest what a new one would overwrite: its origin, and its settings that are not `s`."""
    manifest, now = read_manifest(out), s.model_dump(mode="json", exclude={"jobs", "notebooks"})
    records = manifest.get("notebooks", {})
    records = {name: records[name] for name in records if name[0].isdigit() and (out / f"{name}.ipynb").exists()}
    for record in records.values():
        record |= {key: record.get(key, manifest.get(key)) for key in ORIGIN}
        given = {"profile": record["profile"], **record["overrides"]}
        then = manifest["parameters"] | given | record.get("other_settings", {})
        record["other_settings"] = {name: then[name] for name in now if then.get(name, now[name]) != now[name]}
    return records
