"""`make notebooks`: store in each notebook its outputs with the defaults."""

import sys
import tempfile
from pathlib import Path

from l2w_lib.files import bundled, write_atomically
from l2w_lib.report.folder import STAGE
from l2w_tools.running.execute import execute

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for path in [Path(name) for name in sys.argv[1:]] or sorted(bundled("notebooks").glob("*.ipynb")):
            print(path.stem, flush=True)
            execute(path, Path(scratch, path.name), {}, {"L2W_OUT": f"{scratch}/{STAGE}"}, in_place=True)
            write_atomically(path, Path(scratch, path.name).read_bytes())
