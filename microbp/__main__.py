"""`python -m microbp` is the `microbp` command."""

import sys

from microbp.cli import main

if __name__ == "__main__":
    sys.exit(main())
