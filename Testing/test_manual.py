"""The manual's `sh` and `python` examples run as written, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from sonosynth.cli.main import main

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.parametrize("page", ["commands", "lesions", "breathing", "phantom"])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text("utf-8"), re.S)
    assert examples
    for language, code in examples:
        if language == "python":
            exec(code, {})
        else:
            for line in code.splitlines():
                assert main(shlex.split(line.removeprefix("sonosynth "))) == 0, line


def test_every_link_leads_to_a_file_and_the_readme_lists_every_page():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = {page: re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")) for page in pages}
    assert not [(page.name, link) for page in pages for link in links[page] if not (page.parent / link).exists()]
    assert {ROOT / link for link in links[pages[0]]} >= set(pages[1:])
