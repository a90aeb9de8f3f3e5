"""The cache notices code: a copy of the library is edited between two processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from l2w_lib.study import step

ROOT = Path(__file__).parents[2]
SCRIPT = """
from l2w_lib.settings import load_settings
from l2w_lib.study.attacking import attacked
from l2w_lib.study.classifiers import trained
from l2w_lib.study.defending import fit_defense

s = load_settings("demo", {"max_reviews": 60, "epochs": 1, "temperature": 1, "device": "cpu"})
work = {
    "classifier": (trained, ("novels", 0, "lstm")),
    "fgsm": (attacked, ("novels", 0, "lstm", "fgsm")),
    "own": (attacked, ("novels", 0, "lstm", "mine:Source")),
    "distillation": (fit_defense, ("novels", 0, "distillation")),
}
print(*[name for name, (step, case) in work.items() if not step.call(s, *case).cached()])
for step, case in work.values():
    step(s, *case)
"""


def test_an_edit_repeats_only_the_work_that_depends_on_it(tmp_path):
    for name in ("l2w_lib", "l2w_tools", "params"):
        shutil.copytree(ROOT / name, tmp_path / name)
    (tmp_path / "words.py").write_text("WORDS = ['good']\n")
    (tmp_path / "mine.py").write_text(
        "from words import WORDS\nclass Source:\n    def candidates(self, text, spans): return [WORDS] * len(spans)\n"
    )

    def repeated_after(line, *files):
        for file in files:
            (tmp_path / file).write_text((tmp_path / file).read_text() + line)
        environment = os.environ | {"L2W_CACHE": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, text=True).split()

    assert repeated_after("") == ["classifier", "fgsm", "own", "distillation"]
    (tmp_path / "l2w_lib/models/training.py").write_text((ROOT / "l2w_lib/models/training.py").read_text() + "# note\n")
    harmless = ["l2w_lib/report/tables.py", "l2w_lib/study/claims.py", "l2w_tools/readers/load.py"]
    harmless += ["l2w_tools/beyond/plus_network.py", "l2w_tools/beyond/strangers.py"]
    assert repeated_after("X = 1\n", *harmless) == []
    assert repeated_after("X = 1\n", "l2w_lib/defenses/baselines.py", "words.py") == ["own", "distillation"]
    assert repeated_after("X = 1\n", "l2w_lib/attacks/fgsm.py") == ["fgsm", "own", "distillation"]
    assert repeated_after("X = 1\n", "l2w_lib/models/networks.py") == ["classifier", "fgsm", "own", "distillation"]


def test_two_steps_of_one_name_do_not_share_results(s, empty_cache):
    def made(answer, module):
        namespace = {"__name__": module}
        exec(f"def twin(s): return {answer}", namespace)
        return step()(namespace["twin"])

    assert [made(1, "one")(s), made(2, "other")(s)] == [1, 2]
    assert [made(3, "__main__")(s), made(4, "__main__")(s)] == [3, 4]  # a notebook's cell, edited and run again
