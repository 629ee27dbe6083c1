import re

import click
import pytest

from nearkin.cli.commands import app
from tests.manual import api
from tests.manual.pages import PAGES, text_of


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists(), file
        assert not anchor or anchor in anchors(target.name), f"{file}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert [page for page in PAGES if f"{page})" not in text_of("README.md")] == ["README.md"]


def test_the_manual_names_only_options_that_exist():
    options = {
        spelling
        for command in [app, *app.commands.values()]
        for option in command.get_params(click.Context(command))
        for spelling in option.opts + option.secondary_opts
    }
    pages = set(PAGES) - {"benchmarks.md"}  # which has options of its own
    named = {option for page in pages for option in re.findall(r"`(--[\w-]+)", text_of(page))}
    assert named - options - {"--help"} == set()


def test_the_api_page_is_up_to_date():
    assert text_of("api.md") == api.page(), "Run python -m tests.manual.api"


def test_the_api_page_has_every_public_name():
    listed = [name for section in api.SECTIONS for name in section.names]
    assert sorted(listed) == sorted(api.public_names())
