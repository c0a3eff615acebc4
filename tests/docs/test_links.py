import re

import pytest

from tests.docs.manual import FENCED, PAGES, ROOT, text_of


def prose_of(page):
    return FENCED.sub("", text_of(page))


def links_of(page):
    """(file, anchor) for each relative link."""
    targets = [target.partition("#") for target in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose_of(page))]
    return [(((ROOT / page).parent / path).resolve() if path else ROOT / page, anchor) for path, _, anchor in targets]


def anchors_of(file):
    headings = re.findall(r"^#+ (.+)", prose_of(file), re.MULTILINE)
    return {re.sub(r"\]\(.*?\)|[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert broken == []


def test_every_page_is_within_two_links_of_the_readme():
    near = {file for file, _ in links_of("README.md") if file.suffix == ".md" and file.exists()}
    reached = near | {file for page in near for file, _ in links_of(page)} | {ROOT / "README.md"}
    assert [page for page in PAGES if ROOT / page not in reached] == []
