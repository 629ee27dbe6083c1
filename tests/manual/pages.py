"""The manual's pages, and the shell examples in them."""

import re
import shlex
from typing import NamedTuple

from tests.processes import ROOT

PAGES = {
    page.name: page for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
}


class Example(NamedTuple):
    words: list[str]
    output: str = ""


def text_of(name):
    return PAGES[name].read_text(encoding="utf-8")


def blocks(name, language=r"\w*"):
    """Each fenced block's language and text."""
    fenced = re.findall(r"^```(\w*)\n(.*?)^```$", text_of(name), re.MULTILINE | re.DOTALL)
    return [block for block in fenced if re.fullmatch(language, block[0])]


def shell_examples(name, program=None):
    """The lines of `sh` blocks, the commands of `console` blocks, and those that begin a line of a table."""
    lines = [line for _, block in blocks(name, "sh") for line in block.splitlines()]
    lines += re.findall(r"^\| `(nearkin .*?)`", text_of(name), re.MULTILINE)
    shown = [
        part.split("\n", 1) for _, block in blocks(name, "console") for part in block.split("$ ") if part
    ]
    examples = [Example(shlex.split(line, comments=True)) for line in lines]
    examples += [Example(shlex.split(line), output) for line, output in shown]
    return [example for example in examples if program in (None, example.words[0])]
