"""Writing a batch job, and reading what it gave."""

import csv
from pathlib import Path

HEAD = 'version = 1\ncases = "cases.csv"\noutput = "out"\n'


def write_job(steps, table=None, head=HEAD, folder=Path()):
    (folder / "job.toml").write_text(head + steps, "utf-8")
    if table is not None:
        (folder / "cases.csv").write_text(table, "utf-8")
    return str(folder / "job.toml")


def step(command, *lines):
    return "\n".join(["[[steps]]", f'command = "{command}"', *lines, ""])


def results(folder="out"):
    with Path(folder, "results.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["case"]: row for row in csv.DictReader(file)}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
