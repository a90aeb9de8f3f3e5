"""`python -m l2w_lib` is the `l2w` command."""

import sys

from l2w_lib.cli import main

sys.exit(main())
