"""The report on paper, where nothing can be scrolled to."""

import numpy as np
import pytest

import leanfit
from leanfit.outputs import REPORT_FILE, job_files
from tests.browser import PHONE, fits_a_phone
from tests.problems import QUICK, finished_job, planted

A4 = {"width": 688, "height": 1017}
"""In CSS pixels, within the margins."""
LONG = "Line3.Furnace2.Zone4.Thermocouple_Upper_Left.MovingAverage_15min_degC_before_the_second_pass"
FAULTS = """() => {
    const pieces = [], faults = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        const node = walker.currentNode, range = document.createRange();
        if (!node.data.trim() || !node.parentElement.checkVisibility({visibilityProperty: true})) continue;
        range.selectNodeContents(node);
        const frame = node.parentElement.closest("figure, .card").getBoundingClientRect();
        for (const box of range.getClientRects()) {
            if (box.left < frame.left - 8 || box.right > frame.right + 8) faults.push(`cut: ${node.data}`);
            pieces.push({node, box});
        }
    }
    const shared = (a, b, low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]);
    pieces.forEach((one, place) => pieces.slice(0, place).forEach(other => {
        const [a, b] = [one.box, other.box];
        if (one.node != other.node && shared(a, b, "left", "right") > 1 && shared(a, b, "top", "bottom") > 4)
            faults.push(`${one.node.data} overlaps ${other.node.data}`);
    }));
    return pieces.length > 100 ? faults : ["hardly any text was measured"];
}"""


def long_named(labels):
    table = planted(30 * max(len(labels), 3), 3, lambda x: x[:, 0] + x[:, 1])
    if labels:
        table["y"] = np.array(labels)[table.y.argsort().argsort() * len(labels) // len(table)]
    table["twin"] = table.x0 + 0.01 * table.x2
    return table.rename(columns=lambda name: name if name == "y" else f"{LONG}_{name}")


@pytest.mark.parametrize(
    "labels",
    [
        [],
        ["Oberflächenverunreinigung_Typ_A_nach_Endkontrolle", "good"],
        [f"Inclusion_non_metallic_type_{letter}" for letter in "ABCD"],
        ["Bumps", "Dirtiness", "K_Scratch", "Other_Faults", "Pastry", "Stains", "Z_Scratch"],
        [f"Inclusion_non_metallic_type_{letter}" for letter in "ABCDEFG"],
        [f"{LONG}{number}" for number in range(15)],
    ],
    ids=len,
)
def test_on_paper_nothing_overlaps_and_no_name_is_cut(show, labels):
    page = show(job_files(finished_job(long_named(labels), **QUICK))[REPORT_FILE].decode())
    assert fits_a_phone(page)
    page.emulate_media(media="print")
    page.set_viewport_size(A4)
    assert page.evaluate(FAULTS) == []
    assert page.locator("details table").is_visible()
    headings = page.locator(".confusion th[scope=row]").all_inner_texts()
    assert sum(heading.split()[-1] in labels for heading in headings) == min(len(labels), 12)


def test_on_a_phone_the_targets_and_the_ratios_need_no_scrolling_and_their_sentences_have_room(show, tmp_path):
    table = long_named(["good", "bad"]).rename(columns={"twin": "Peel strength (N/25mm)"})
    table["Haze (%)"] = table.iloc[:, 1] + 0.3 * table.iloc[:, 2]
    leanfit.run(table, ["y", "Haze (%)"], workers=1, per_target={"y.model": "logistic"}, **QUICK).save(tmp_path / "job")
    page = show((tmp_path / "job" / REPORT_FILE).read_text("utf-8"))
    page.set_viewport_size(PHONE)
    for part, sentence in (("#targets", "td:nth-child(3)"), (".ratios", "td:nth-child(4)")):
        assert page.locator(f"{part} .scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
        assert page.locator(f"{part} {sentence}").first.bounding_box()["width"] > 280
