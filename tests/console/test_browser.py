"""The console in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from misstep.model import Step
from misstep_api.console.templating import address
from tests.api.runs import fetch, run, send
from tests.console import marked_up
from tests.console.browsing import chromium

pytestmark = pytest.mark.browser

# The lowest ratio of any text to what is behind it, as WCAG defines it.
LOWEST_CONTRAST = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const channels = (colour) => {
    canvas.clearRect(0, 0, 1, 1); canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1);
    return [...canvas.getImageData(0, 0, 1, 1).data];
  };
  const luminance = (rgb) => rgb.slice(0, 3).map((v) => v / 255)
    .map((v) => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = (node) => {
    const colour = channels(getComputedStyle(node).backgroundColor);
    return colour[3] ? colour : behind(node.parentElement);
  };
  return Math.min(...[...document.body.querySelectorAll(":not(svg *, option)")]
    .filter((node) => [...node.childNodes].some((child) => child.nodeType === 3 && child.data.trim()))
    .map((node) => luminance(channels(getComputedStyle(node).color)) / luminance(behind(node)))
    .map((ratio) => Math.max(ratio, 1 / ratio)));
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, server_url):
    """Fails the test on any console error, which includes a breach of the content security policy."""
    context = browser.new_context(base_url=server_url, viewport={"width": 1280, "height": 720})
    page, errors = context.new_page(), []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("request", lambda request: request.url.startswith(server_url) or errors.append(request.url))
    yield page
    context.close()
    assert errors == []


@pytest.fixture
def demo(run_misstep):
    return run_misstep("demo", "--no-serve", "--runs", "200", "--json").json()["items"]


def test_from_the_overview_to_the_guilty_step_and_on_to_resolving(demo, page, client):
    page.goto("/")
    page.get_by_role("link", name=re.compile("^reschedule_delivery fails")).click()
    expect(page.locator(".copyable").first).to_contain_text("YYYY-MM-DD")
    page.get_by_role("link", name="See the guilty step").click()
    expect(page.locator("#detail h2")).to_contain_text("reschedule_delivery")
    expect(page.locator("#detail")).to_contain_text("Suspect 1")

    page.get_by_role("link", name="Compare with a success").click()
    expect(page.locator("#divergence")).to_contain_text("reschedule_delivery")
    expect(page.locator("#divergence")).to_be_in_viewport()

    page.locator("#pattern").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export cases").click()
    assert download.value.suggested_filename.endswith(".zip")
    page.get_by_label("Release that has the fix").fill("1.6.0")
    page.get_by_role("button", name="Resolve").click()
    expect(page.locator(".facts").first).to_contain_text(re.compile(r"resolved\s+in release 1.6.0"))
    page.goto("/")
    expect(page.get_by_role("link", name=re.compile("^reschedule_delivery fails"))).to_have_count(0)
    assert [pattern["tool"] for pattern in fetch(client, "patterns", status="resolved")["items"]] == [
        "reschedule_delivery"
    ]


def test_the_player_steps_plays_and_takes_a_correction(page, client):
    steps = run("t", error="timed out")
    start = steps[1].start_ns
    steps += [Step("t", f"s{n}", "root", f"第{n}步", start_ns=start + n, output="fine") for n in range(1, 4)]
    send(client, steps)
    page.clock.install()
    page.goto("/traces/t")
    title = page.locator("#detail h2")
    expect(title).to_contain_text("lookup_order")
    for key, shown in (("ArrowLeft", "第3步"), ("k", "第2步"), ("k", "第1步"), ("j", "第2步")):
        page.keyboard.press(key)
        expect(title).to_contain_text(shown)
    page.reload()
    expect(title).to_contain_text("第2步")

    page.keyboard.press("p")
    page.clock.run_for(10_000)
    expect(title).to_contain_text("lookup_order")
    expect(page.locator("#play")).to_have_text("Play")

    page.locator("#steps").get_by_text("第1步").click()
    expect(title).to_contain_text("第1步")
    page.get_by_role("button", name="Mark as the true origin").click()
    expect(page.locator("#detail")).to_contain_text("marked as the origin")
    assert fetch(client, "traces/t")["suspects"][0]["step_id"] == "s1"


def test_the_player_crosses_from_one_page_of_steps_to_the_next(page, client):
    send(client, [Step("long", str(n), name=f"step-{n}", sequence=n) for n in range(1200)])
    page.goto("/traces/long?step=499")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#detail h2")).to_contain_text("step-500")
    page.locator(
        '.lanes [data-step="1101"], .lanes [data-step="1102"], .lanes [data-step="1103"]'
    ).last.dispatch_event("click")
    expect(page.locator("#detail h2")).to_contain_text("step-110")


def test_markup_in_every_field_stays_text(page, client):
    trace_id, pattern_id = marked_up.plant(client)
    markup = marked_up.MARKUP
    paths = [
        *("/", "/traces", "/tools", "/routes", "/knowledge-gaps", "/ingestion"),
        address("", q=markup, release=markup, project=markup),
        address("traces", q="planted"),
        address("traces", q="planted", by="meaning"),
        address("traces", like=trace_id),
        address("cypher", query=f"MATCH (s:Step) RETURN s.name AS `{markup}`, s", parameters="{}"),
        address("cypher", query=f"</textarea>{markup}", parameters=markup),
        address("patterns", pattern_id),
        address("traces", trace_id, "comparison"),
        address("traces", trace_id),
    ]

    def assert_inert(where):
        assert "onerror" in page.content(), where
        assert page.locator(".planted, body script").count() == 0, where
        assert page.title() != "ran", where

    for path in paths:
        assert page.goto(path).status == 200, path
        assert_inert(path)
    for position, row in enumerate(page.locator("#steps .row").all()):
        row.click()
        expect(page.locator(f'#detail [data-panel="{position}"]')).to_be_visible()
        assert_inert(f"step {position}")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_every_page_has_contrast_and_fits_a_laptop(demo, page, theme):
    page.emulate_media(color_scheme=theme)
    example = demo[0]["example_trace_ids"][0]
    paths = ["/", f"/patterns/{demo[0]['id']}", f"/traces/{example}", f"/traces/{example}/comparison"]
    for path in [*paths, "/traces", "/tools", "/routes", "/knowledge-gaps", "/cypher", "/ingestion"]:
        page.goto(path)
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 1280, path


def test_the_chosen_theme_is_remembered(page):
    page.goto("/")
    expect(page.get_by_role("heading", name="Send your first trace")).to_be_visible()
    page.get_by_role("button", name="Light / dark").click()
    page.reload()
    assert page.evaluate("getComputedStyle(document.documentElement).colorScheme") == "dark"
