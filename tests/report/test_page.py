"""The page, in headless Chromium."""

import re
import shutil
from pathlib import Path

import pytest

from support import SAMPLE_LOG, write

pytestmark = pytest.mark.browser
sync_playwright = pytest.importorskip("playwright.sync_api").sync_playwright

OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
HOSTILE = [
    "<script>document.title='owned'</script>",
    "'><img/src=x/onerror=document.title='owned'>",
    "</title></style></svg></table><h1>owned</h1>",
    "{{7*7}}&lt;b&gt;<!--",
]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def opened(browser):
    """Open report.html. It must log nothing, open no dialog and ask for no other file."""
    events, pages = [], []

    def open_page(**options):
        address = Path("report.html").resolve().as_uri()
        pages.append(page := browser.new_page(**options))
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(event))
        page.on("request", lambda request: request.url == address or events.append(request))
        page.goto(address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert events == []


@pytest.fixture
def figures(site_report):
    write("report.html", site_report.page)
    return site_report.figures


def shown(page, total):
    return page.locator(f"[data-total={total}] .value:visible").all_inner_texts()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_controls_need_no_script(figures, opened):
    page = opened(java_script_enabled=False)
    assert shown(page, "requests") == ["4,000"]
    views = {"Feb 2024": figures["months"]["2024-02"], "Whole range": figures}
    for label, view in views.items():
        page.locator("nav").get_by_text(label).click()
        assert shown(page, "requests") == [f"{view['totals']['requests']:,}"]
        assert shown(page, "visitors") == [f"{view['totals']['visitors']:,}"]
        cells = page.locator(".pages:visible td").all_inner_texts()
        rows = view["tables"]["pages"]["rows"]
        assert cells[0::3] == [row["name"] for row in rows]
        assert cells[1::3] == [str(row["requests"]) for row in rows]
        assert page.locator("svg:visible").count() == 4
        assert page.locator("svg:visible rect").count() == 4 * len(view["series"])

    page.keyboard.press("ArrowRight")
    january = figures["months"]["2024-01"]
    assert shown(page, "requests") == [str(january["totals"]["requests"])]
    assert page.locator("details tr:visible").count() == 0
    page.locator("summary:visible").click()
    counts = page.locator("details td:nth-child(2):visible").all_inner_texts()
    assert counts == [str(point["requests"]) for point in january["series"]]


def test_bars_are_to_scale_and_estimates_are_marked(figures, opened):
    page = opened()
    chart = page.locator(".chart:visible").first
    top = int(chart.locator(".scale span").first.inner_text())
    height = chart.locator("path.requests").evaluate("path => path.getBBox().height")
    peak = max(point["requests"] for point in figures["series"])
    assert height == pytest.approx(100 * peak / top, abs=0.1)
    rows = page.locator(".latency:visible tr").all_inner_texts()[1:]
    assert ["≈" in row for row in rows] == [row.startswith("/orders/:id") for row in rows]


def test_a_viewer_that_drops_the_controls_shows_every_month(site_report, opened):
    write("report.html", re.sub(b"<input[^>]*>", b"", site_report.page))
    assert len(shown(opened(), "requests")) == 5


def test_one_month_is_shown_once_and_needs_no_controls(report, opened):
    report(SAMPLE_LOG)
    page = opened()
    assert page.locator("input, nav").count() == 0
    assert page.locator("[data-total=requests] .value").all_inner_texts() == ["1,000"]


def test_a_phone_in_light_and_dark(site_report, opened):
    write("report.html", site_report.page)
    grounds = set()
    for scheme in ("light", "dark"):
        page = opened(viewport={"width": 320, "height": 640}, color_scheme=scheme)
        page.locator("summary:visible").click()
        assert fits(page)
        grounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(grounds) == 2


def test_text_from_logs_stays_text(report, opened):
    paths = [f"/{text}" for text in HOSTILE] + ["/\u202egpj.exe\udcff", "/" + "w" * 9000]
    lines = [
        f'{text} - - [03/Mar/2024:10:00:00 +0000] "GET {path} HTTP/1.1" {status} 1'
        f' "http://{text}/" "{text}Bot/1.0 CFNetwork/1 {text}"\n'
        for path, text in zip(paths, HOSTILE * 2, strict=False)
        for status in (200, 404, 500)
    ]
    log = write("access.log", "".join(lines))
    report(
        log, "--format", "apache-combined", "--title", HOSTILE[2], "--where", f"ua!={HOSTILE[0]}"
    )
    # Without the page's own policy, so that escaping alone is on trial.
    page = opened(viewport={"width": 320, "height": 640}, bypass_csp=True)
    assert page.title() == HOSTILE[2]
    assert page.locator("h1").all_inner_texts() == [HOSTILE[2]]
    assert page.locator("script, img, a, iframe").count() == 0
    expected = {*paths[:4], r"/\u202egpj.exe\xff", "/" + "w" * 199 + "..."}
    for table in ("pages", "missing", "failing"):
        assert set(page.locator(f".{table}:visible bdi").all_inner_texts()) == expected
    assert set(page.locator(".clients:visible bdi").all_inner_texts()) == set(HOSTILE)
    assert "<" in page.locator(".bots:visible").inner_text()
    assert fits(page)


CUT_OFF = """[...document.querySelectorAll(".card")].filter(
    card => card.offsetWidth && card.scrollWidth > card.clientWidth
).map(card => card.innerText.slice(0, 40))"""


def test_no_figure_is_cut_off_on_a_phone(figures, opened):
    page = opened(viewport={"width": 360, "height": 640})
    page.locator("summary:visible").click()
    assert page.evaluate(CUT_OFF) == []


def test_a_print_of_one_month_has_its_own_dates_and_scale(figures, opened):
    page = opened(viewport={"width": 700, "height": 900})
    page.locator("nav").get_by_text("Feb 2024").click()
    page.emulate_media(media="print")
    assert page.locator(".range:visible").all_inner_texts() == [
        "1 Feb 2024, 00:00 to 29 Feb 2024, 23:59 (America/New_York)"
    ]
    chart = page.locator(".chart:visible").first
    plot = chart.locator("svg").bounding_box()
    labels = [label.bounding_box() for label in chart.locator(".scale span").all()]
    middles = [label["y"] + label["height"] / 2 - plot["y"] for label in labels]
    assert middles == pytest.approx([0, plot["height"] / 2, plot["height"]], abs=1)
