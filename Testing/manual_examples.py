"""Following a page of the manual as a reader would, in the current folder."""

import re
import shlex
from pathlib import Path

from sonosynth.cli.main import main

ROOT = Path(__file__).resolve().parents[1]


def follow(page):
    """Run the `sh` and `python` blocks, and save each block that comes after "Save this as `NAME`"."""
    text = (ROOT / "docs" / f"{page}.md").read_text("utf-8")
    blocks = re.findall(r"(?:Save this as `(.+?)`[^`]*)?```(\w+)\n(.*?)```", text, re.S)
    assert {"sh", "python"} & {language for _, language, _ in blocks}
    for name, language, code in blocks:
        if name:
            Path(name).write_text(code, "utf-8")
        elif language == "python":
            exec(code, {})
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                assert main(shlex.split(line.removeprefix("sonosynth "), comments=True)) == 0, line
