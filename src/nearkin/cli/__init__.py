"""The `nearkin` command: options in, tables and CSV out, and one clear line for each mistake.

Start-up time counts, so each module is imported only by the command that needs it.
"""

from nearkin.cli.entry import main, run

__all__ = ["main", "run"]
