"""`python -m nearkin` runs the command line."""

import sys

from nearkin.cli import main

if __name__ == "__main__":
    sys.exit(main())
