"""The docs say what the code does."""

import re

import pytest

from fleetd.config.load import parse_config
from tests.docs.generate import DOCS, current

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_is_current_its_examples_load_and_its_links_lead_somewhere(page):
    text = page.read_text()
    assert text == current(page), "run `python -m tests.docs`"
    for example in re.findall(r"```toml\n(.*?)```", text, re.DOTALL):
        parse_config(example)
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists()
