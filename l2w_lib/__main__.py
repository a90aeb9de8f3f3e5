"""`python -m l2w_lib` is the `l2w` command."""

import sys

from l2w_lib import registry

sys.exit(registry.tool("main")())
