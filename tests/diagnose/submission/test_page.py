"""The pages in a browser, on a phone."""

import microbp as bp
from microbp.diagnose.submission import marking
from tests.diagnose.learner import WRONG, save
from tests.viz.conftest import browser  # noqa: F401

NAME = "activations_of_the_hidden_layer"
LINES_OF_EACH = """name => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), found = [];
    while (walker.nextNode()) for (const match of walker.currentNode.data.matchAll(name)) {
        const range = document.createRange();
        range.setStart(walker.currentNode, match.index);
        range.setEnd(walker.currentNode, match.index + name.length);
        found.push(range.getClientRects().length);
    }
    return found;
}"""


def test_a_class_opens_on_its_table_and_no_name_is_broken(browser, tmp_path):  # noqa: F811
    report = bp.diagnose(save(tmp_path / "work.py", WRONG.replace("hidden", NAME)))
    page = browser.new_page(viewport={"width": 320, "height": 600})
    content = marking.as_page("Week 3", [marking.Mark("Ann", report)], "")
    page.goto(save(tmp_path / "class.html", content).as_uri())
    assert not page.is_visible(".listing")
    page.click("text=Ann")
    assert set(page.evaluate(LINES_OF_EACH, NAME)) == {1}
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    page.close()
