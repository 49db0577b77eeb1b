"""Rewrite the generated parts of the docs."""

from tests.docs.generate import DOCS, current

for page in DOCS.glob("*.md"):
    page.write_text(current(page))
