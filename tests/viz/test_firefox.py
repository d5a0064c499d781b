"""The lesson in Firefox, driven by Mozilla's Marionette."""

import shutil
from importlib.util import find_spec

import pytest

import microbp as bp
from tests.viz.tools import CRAMPED, FAULTS, require, shared_node


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    program = require(shutil.which("firefox-esr") or shutil.which("firefox"), "Firefox")
    require(find_spec("marionette_driver"), "marionette_driver")
    from marionette_driver.marionette import Marionette

    folder = tmp_path_factory.mktemp("firefox")
    log = str(folder / "gecko.log")
    driver = Marionette(bin=program, headless=True, port=0, workspace=str(folder), gecko_log=log)
    driver.start_session()
    driver.set_window_rect(width=1280, height=820)
    yield driver
    driver.quit(in_app=False)
    driver.cleanup()


def run(driver, function, *arguments):
    script = "return window.eval(arguments[0])(...arguments[1])"
    return driver.execute_script(script, [function, arguments], sandbox=None)


@pytest.mark.parametrize("kind", ["network", "graph"])
def test_each_step_fits(kind, firefox, iris, dot, tmp_path):
    path = tmp_path / "lesson.html"
    bp.explain(iris if kind == "network" else shared_node()[-1]).save(path)
    firefox.navigate(path.as_uri())
    assert run(firefox, FAULTS) == [] and run(firefox, CRAMPED, [1, 2]) == []


def test_a_learner_answers_follows_a_link_and_comes_back(firefox, mazur, tmp_path):
    from marionette_driver.keys import Keys

    def find(selector):
        return firefox.find_element("css selector", selector)

    bp.explain(mazur, worksheet=True).save(path := tmp_path / "lesson.html")
    firefox.navigate(path.as_uri())
    find("#cost").click()
    assert find(".current h2").text == "The cost" and find("#cost").text == "cost C = ?"
    find(".current input").send_keys("0.597", Keys.ENTER)
    assert "½ is missing" in find(".verdict").text
    find(".current .givens a").click()
    firefox.go_back()
    firefox.refresh()
    assert find(".current input").get_property("value") == "0.597"
    find(".current input").send_keys(Keys.BACK_SPACE * 3, "298", Keys.ENTER)
    assert find(".verdict").text == "Right: 0.2984" and find("#cost").text == "cost C = 0.2984"
    find(".current input").send_keys(Keys.ENTER)
    assert find(".current h2").text == "δ₁⁽³⁾: layer 3, unit 1"
