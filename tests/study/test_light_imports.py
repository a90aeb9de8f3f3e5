"""A second process reads from the cache what a first has computed."""

import importlib.metadata
import subprocess
import sys

SCRIPT = """
import sys
import l2w_lib.intervals, l2w_lib.notebook
from l2w_lib.profiles import load_settings
from l2w_lib.study.architectures import sweep
from l2w_lib.study.domains import intra_attacks
from l2w_lib.study.robustness import transfer_results
from l2w_lib.study.tuning import tuned

s = load_settings("demo", {"max_reviews": 60, "epochs": 1, "jobs": 1, "device": sys.argv[1], "temperature": None})
s = s.replace(table3_pairs=s.table3_pairs[:1], table4_pairs=s.table3_pairs[:1], architectures=["cnn"], attacks=[])
s = tuned(s, ["distillation"])
tables = transfer_results(s, ["none", "distillation"]), sweep(s, ["none"]), intra_attacks(s, s.table3_pairs)
print("torch" in sys.modules, s.temperature, *[value for table in tables for value in table.accuracy])
"""


def test_cached_tables_are_read_without_torch(empty_cache):
    device = "auto" if importlib.metadata.version("torch").endswith("+cpu") else "cpu"
    cold, warm = (subprocess.check_output([sys.executable, "-c", SCRIPT, device], text=True).split() for _ in range(2))
    assert (cold[0], warm[0]) == ("True", "False")
    assert warm[1:] == cold[1:]
    assert len(cold) == 22
