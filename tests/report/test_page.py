import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

import surefoot as sf
from surefoot.model.labels import Labels, Names
from surefoot.report import maps
from surefoot.report.contents import Contents

GAMMA = sf.Discounted(0.9)
SHOP = sf.examples.inventory()
MARKUP = ["<script>document.title='ran'</script>", '"><img src="x.png">', "{{ 7 * 7 }}", "w" * 200]


@pytest.fixture(scope="module")
def log():
    return sf.sample_log(SHOP, episodes=300, steps=50)


@pytest.fixture(scope="module")
def learned(log):
    return sf.learn(log, GAMMA, states=13)


@pytest.fixture(scope="module")
def results(log, learned):
    three = dict.fromkeys(range(13), 3)
    return {
        "learn": (learned, None),
        "solve": (sf.solve(SHOP, sf.Average()), SHOP),
        "plan": (sf.plan(sf.Simulator.from_mdp(SHOP), GAMMA, budget=50_000), None),
        "evaluate on a log": (sf.evaluate(three, log, GAMMA), log),
        "evaluate on a model": (sf.evaluate(three, SHOP, sf.FiniteHorizon(4)), SHOP),
        "compare": (sf.compare({MARKUP[0]: three, "b": learned.policy}, SHOP, GAMMA), SHOP),
        "advise": (sf.advise(log, GAMMA, 10), log),
    }


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("Chromium is not installed")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report at phone width, and checks that it fetches nothing and fits."""
    page, requests = browser.new_page(viewport={"width": 375, "height": 700}), []
    page.on("request", lambda request: requests.append(request.url))
    # The page's own policy would block a fetch before it is requested, and say so here.
    page.on("console", lambda message: requests.append(message.text))

    def open_report(result, source=None, **more):
        path = tmp_path / "report.html"
        sf.write_report(result, path, source, **more)
        requests.clear()
        page.goto(path.as_uri())
        assert requests == [path.as_uri()]
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert path.stat().st_size < 300_000
        return page

    yield open_report
    page.close()


def test_every_result_has_a_page_and_a_notebook_view(results, tmp_path):
    for result, source in results.values():
        sf.write_report(result, tmp_path / "report.html", source)
        description = sf.describe(result, source)
        figure = (description.contents.summary.proved or description.contents.summary.estimated)[0]
        for text in ((tmp_path / "report.html").read_text(), description._repr_html_()):
            assert figure.value in text
            assert not re.search(r"<script|https?:|src=|\bnan\b|\bNone\b", text)


def test_every_page_is_offline_and_fits_a_phone(results, opened):
    for result, source in results.values():
        assert opened(result, source).inner_text("h1")


def test_labels_stay_text(log, opened):
    states = Labels([f"{MARKUP[at % 4]}{at}" for at in range(13)])
    names = Names((MARKUP[0],), MARKUP[1], MARKUP[0])
    log = replace(log, states=states, actions=Labels(MARKUP), names=names, reading=(MARKUP[0],))
    page = opened(sf.learn(log, GAMMA), advice=sf.advise(log, GAMMA, 9), command=MARKUP[1])
    assert page.locator("script, img").count() == 0
    assert page.title().startswith("Surefoot report")
    assert all(label in page.text_content("body") for label in MARKUP)


def test_the_bar_is_drawn_where_the_ticks_say(learned, opened):
    page = opened(learned)
    ticks = page.locator(".ticks span").all()
    places = [box["x"] + box["width"] / 2 for box in (tick.bounding_box() for tick in ticks)]
    scale = np.poly1d(np.polyfit(places, [float(tick.inner_text()) for tick in ticks], 1))
    bar, proved = page.locator(".span.proved").bounding_box(), learned.certificate
    ends = scale([bar["x"], bar["x"] + bar["width"]])
    assert ends == pytest.approx([proved.guaranteed, proved.best_possible], abs=proved.regret / 100)


def test_ten_thousand_states_stay_readable(opened):
    log = sf.sample_log(sf.examples.garnet(10_000, 3, 2), episodes=10_000, steps=6)
    page = opened(sf.learn(log, sf.Discounted(0.5), method="plug-in"))
    assert page.locator("tr:visible").count() < 120
    assert re.search(r"These 15 of [\d,]+ rules", page.inner_text("body"))


def test_the_maps_show_the_logs_counts(log, learned):
    contents = Contents(learned)
    arguments = contents.basis, contents.runs, contents.basis.tried
    counts = np.bincount(log.action[log.state == 5])
    name, cells = maps.data_map(*arguments).rows[5]
    assert (name, [cell.text for cell in cells]) == ("5", [f"{count:,}" for count in counts])
    assert [cell.is_chosen for cell in cells] == [learned.policy(5) == a for a in (0, 3, 6, 9)]
    _, cells = maps.practice_map(*arguments).rows[5]
    assert [cell.text for cell in cells] == [f"{share:.0%}" for share in counts / counts.sum()]


def test_bands_cover_a_long_line_and_break_where_the_policy_does():
    mdp = sf.examples.replacement(levels=500, price=3000)
    contents = Contents(sf.solve(mdp, sf.Discounted(0.99)), mdp)
    bands = maps.busiest(contents.basis, contents.runs).states
    assert len(bands) <= 24
    assert np.concatenate(bands).tolist() == list(range(500))
    assert all(len({contents.result.policy(state) for state in band}) == 1 for band in bands)
