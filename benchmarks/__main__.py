"""Times nearkin against its fastest peers. A full run writes one page of docs/."""

import argparse
import gc
import os
import pickle
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import machine
from benchmarks.page import PAGES, Report, render
from benchmarks.results import Skipped

ROWS, QUERIES = 100_000, 4096


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--page", choices=PAGES, default="calls", help="the page to measure (default: %(default)s)")
    add(
        "--only",
        metavar="PATTERN",
        default="",
        help="run the cases of any page whose names match this regular expression",
    )
    add("--rows", metavar="N", type=int, default=ROWS, help="rows to search (default: %(default)s)")
    add("--queries", metavar="N", type=int, default=QUERIES, help="queries (default: %(default)s)")
    add("--threads", metavar="N", type=int, help="threads for each side (default: all cores)")
    add("--list", action="store_true", help="print the names of the cases and stop")
    add("--held", help=argparse.SUPPRESS)  # The path that this process is held to,
    add("--held-report", type=Path, help=argparse.SUPPRESS)  # and where it reports.
    return parser.parse_args()


def run_held_to(path: str) -> Report:
    """Instruction sets are chosen as libraries load, so this needs a process of its own."""
    with TemporaryDirectory() as folder:
        file = Path(folder, "report.pickle")
        command = [sys.executable, "-m", "benchmarks", *sys.argv[1:], "--held", path, "--held-report", file]
        if status := subprocess.run(command, env=os.environ | machine.HELD[path]).returncode:
            sys.exit(status)
        return pickle.loads(file.read_bytes())


def main() -> None:
    arguments = parse_arguments()
    machine.choose_blas_kernel()  # Before anything loads OpenBLAS.
    from joblib import cpu_count
    from threadpoolctl import threadpool_limits

    from benchmarks.agreement import Disagreement
    from benchmarks.cases import MATRIX, chosen
    from nearkin.compiled.processor import PATH

    held = arguments.held
    pages = PAGES if arguments.only or arguments.list else [arguments.page]
    cases = chosen(pages, arguments.only, held)
    if not cases and not held:
        sys.exit(f"No case matches {arguments.only!r}. --list shows their names.")
    if arguments.list:
        print(*(case.name for case in cases), sep="\n")
        return
    if held and PATH.name != held:
        sys.exit(f"nearkin was to be held to {held}, but took its {PATH.name} path.")

    threads = arguments.threads or cpu_count()
    threadpool_limits(threads)  # Every BLAS and OpenMP library that the peers loaded, FAISS's included.
    settings = machine.Settings(arguments.rows, arguments.queries, threads, PATH.name, bool(held))
    report = Report(machine.describe(settings), [], {})
    print(*(f"{key}: {value}" for key, value in report.machine.items()), sep="\n", flush=True)
    for case in cases:
        gc.collect()
        gc.freeze()  # or each lap's collection would search all that compiling has left
        try:
            for row in case.measure(case.label, settings):
                report.rows.append(row)
                print(row.section, *filter(None, row.cells()), sep=" | ", flush=True)
        except Skipped as reason:
            report.skipped[case.name] = str(reason)
            print(f"{case.name} | skipped: {reason}", flush=True)
        except Disagreement as fault:
            sys.exit(f"Wrong answer in {case.name}: {fault}.")

    if held:
        arguments.held_report.write_bytes(pickle.dumps(report))
        return
    for path in machine.LESSER_PATHS[PATH.name]:
        if chosen(pages, arguments.only, path):
            held_report = run_held_to(path)
            report.rows.extend(held_report.rows)
            report.machine[f"Kernels when held to {path}"] = held_report.machine["Kernels"]
    if not arguments.only and (settings.rows, settings.queries) == (ROWS, QUERIES):
        notes = {section: note for part in MATRIX.values() for section, note in part.NOTES.items()}
        page = PAGES[arguments.page]
        page.file.write_text(render(page, report, notes), encoding="utf-8")
        print(f"Wrote {page.file}")


if __name__ == "__main__":
    main()
