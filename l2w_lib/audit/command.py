"""The commands `l2w audit` and `l2w harden`."""

import argparse
import json
import sys
import time
from pathlib import Path

from l2w_lib.audit.inputs import load_inputs
from l2w_lib.audit.page import report_html
from l2w_lib.audit.settings import audit_settings, checked_gates
from l2w_lib.data import corpus
from l2w_lib.data.readers import reader_options
from l2w_lib.files import bundled
from l2w_lib.provenance import provenance
from l2w_lib.running.execute import execute
from l2w_lib.running.links import relink
from l2w_lib.running.ownership import AUDIT
from l2w_lib.running.results import files_in, publish, staging

FILES = ("target", "attack", "model", "target_test", "label_map", "adversarial", "evade")
GATE_FAILED = 3


def audit(args: argparse.Namespace) -> int:
    settings = args.set if args.jobs is None else [*args.set, f"jobs={args.jobs}"]
    s = audit_settings(settings, args.task, bool(args.model))
    out = args.out or Path("outputs/runs", args.task)
    gates = checked_gates(args.fail_under, args.max_drop)
    files = {name: getattr(args, name) for name in FILES}
    files["reader"] = reader_options(args)
    if not args.model:  # a user's model may be slow to load, so only the notebook does that
        load_inputs(s, **files)
        corpus.word_vectors(corpus.vectors_source(s), 1000)
    notebook = bundled("notebooks") / f"{AUDIT}.ipynb"
    inputs = [args.target, args.model, args.target_test, *args.attack, *args.adversarial, *s.inputs]
    with staging(out, [notebook], ["report.html"], inputs) as stage:
        print(
            "Attacking and scoring. That takes a minute or two, or longer with a large model.",
            file=sys.stderr,
            flush=True,
        )
        start = time.monotonic()
        executed = stage / notebook.name
        parameters = {**files, **gates, "task": args.task, "settings": settings}
        execute(notebook, executed, parameters, {"L2W_OUT": str(stage.absolute())})
        relink(executed, out, ())
        (stage / "report.html").write_text(report_html(executed), encoding="utf-8")
        summary = (stage / "summary.txt").read_text(encoding="utf-8")
        passed = json.loads((stage / "summary.json").read_bytes())["passed"]
        record = {"seconds": round(time.monotonic() - start, 1), **files, "files": sorted(files_in(stage))}
        publish(stage, out, {**provenance(), "parameters": s.model_dump(mode="json"), "notebooks": {AUDIT: record}})
    print(f"{summary}\nThe report is {out / 'report.html'}")
    return 0 if passed else GATE_FAILED
