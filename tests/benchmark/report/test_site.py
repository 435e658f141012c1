"""The leaderboard in a real browser, opened as files."""

import io
import re
import shutil
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium")
pytestmark = [pytest.mark.browser, pytest.mark.skipif(not CHROMIUM, reason="needs chromium")]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    """Any error, dialog, missing file or request beyond the files fails the test."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
    page.route(re.compile("^(?!file:|data:)"), lambda route: route.abort())
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def board(page, published):
    page.goto((published[0] / "index.html").as_uri())
    return page.locator("section.board").first


def column(within, selector):
    return within.locator(f"table.ranking:visible tbody tr:not(.unranked) {selector}")


def names(within):
    return column(within, ".method a").all_inner_texts()


def small_board(published, task):
    boards = enumerate(published[1].boards)
    return next((n, b) for n, b in boards if b.first.suite.startswith(f"{task}-small"))


def open_setup(page, published, task, name):
    page.goto((published[0] / "index.html").as_uri())
    board = page.locator("section.board").nth(small_board(published, task)[0])
    board.locator(".setups a", has_text=name).first.click()
    page.wait_for_load_state()


def pixels(locator):
    return np.asarray(Image.open(io.BytesIO(locator.screenshot())).convert("RGB"), float)


def test_columns_sort_by_value_by_mouse_and_keyboard_and_the_oracle_stays_last(page, board):
    by_rank = names(board)
    heading = board.get_by_role("button", name="ΔE")

    heading.click()
    lowest_first = [*map(float, column(board, ".delta_e").all_inner_texts())]
    heading.press("Enter")

    assert lowest_first == sorted(lowest_first)
    assert [*map(float, column(board, ".delta_e").all_inner_texts())] == lowest_first[::-1]
    expect(board.locator("th[aria-sort=descending]:visible")).to_have_text("ΔE")
    board.get_by_role("button", name="Captures").click()
    captures = [*map(int, column(board, ".captures").all_inner_texts())]
    assert captures == sorted(captures) != sorted(captures, key=str)
    board.get_by_role("button", name="Method").click()
    assert names(board) == sorted(by_rank)
    expect(board.locator("table.ranking:visible tbody tr").last).to_contain_text("oracle†")
    board.get_by_role("button", name="Rank").click()
    assert names(board) == by_rank


@pytest.mark.parametrize(
    ("task", "protocol", "kind"),
    [("compensation", "surrogate", "glossy"), ("separation", "global", "subsurface")],
)
def test_a_filter_shows_the_means_of_its_own_setups(page, board, published, task, protocol, kind):
    place, its = small_board(published, task)
    board = page.locator("section.board").nth(place)

    board.get_by_role("radio", name=protocol).check()
    board.get_by_role("radio", name=kind).check()

    shown = dict(zip(names(board), column(board, ".psnr").all_inner_texts(), strict=True))
    for entrant in (entrant for entrant in its.entrants if not entrant.first.sees_truth):
        rows = (r for r in entrant.rows if r.protocol == protocol and kind in (r.setup, r.group))
        assert shown[entrant.name] == f"{np.mean([row.psnr for row in rows]):.2f}"
    expect(board.locator(".caption:visible")).to_contain_text(["simulated"])
    expect(board.locator(".caption:visible")).to_contain_text(["reduced budget"])


def test_a_filter_works_by_keyboard_and_keeps_the_order(board):
    board.get_by_role("button", name="Method").click()

    board.get_by_role("radio", name="all").press("ArrowRight")

    expect(board.locator(".caption:visible")).to_contain_text("closed-loop, flat")
    assert names(board) == sorted(names(board))


def test_the_slider_uncovers_the_chosen_pictures(page, published):
    open_setup(page, published, "compensation", "boxes")
    compare, slider = page.locator(".compare:visible"), page.get_by_role("slider", name="Share")
    left, right = page.get_by_role("combobox").all()
    assert left.locator(":checked").inner_text() == "uncompensated"
    right.select_option(label="desired")
    page.wait_for_function("document.querySelector('img.right').complete")

    def floor_is_lit():
        """Left and right. The desired frame is black down there, and the capture is not."""
        floor = pixels(compare)[-30:-15]
        return [floor[:, 60:100].mean() > 8, floor[:, -100:-60].mean() > 8]

    assert floor_is_lit() == [True, False]
    slider.press("End")
    assert floor_is_lit() == [True, True]
    slider.click(position={"x": 10, "y": 50})
    assert floor_is_lit() == [False, False]


def test_a_scene_has_layers_patterns_error_maps_and_a_zoom_that_follows_a_click(page, published):
    open_setup(page, published, "separation", "still-life-test-01")
    page.get_by_role("radio", name="global").check()
    true, shot = (page.locator(".shots figure:visible", has_text=t) for t in ("true", "learned-2"))
    frame = true.locator(".frame")
    side = frame.bounding_box()["width"]

    frame.click(position={"x": 0.3 * side, "y": 0.7 * side})

    whole, crop, error = map(pixels, (frame, true.locator(".crop"), shot.locator("img.heat")))
    # At 4× the crop is the quarter of each side around the click; its outline is left out.
    window = whole[int(0.59 * side) : int(0.81 * side), int(0.19 * side) : int(0.41 * side)]
    assert crop[8:-8, 8:-8].mean((0, 1)) == pytest.approx(window.mean((0, 1)), abs=3)
    assert np.ptp(error, axis=2).mean() > 20, "the error map is in colour"
    expect(true).to_contain_text("true global")
    expect(shot.get_by_alt_text("The patterns of learned-2")).to_be_visible()


def test_a_method_links_to_its_citation_and_departures(page, board):
    board.get_by_role("link", name="compenhr").click()

    expect(page.locator(":target h3")).to_have_text("compenhr")
    expect(page.locator(":target")).to_contain_text("CompenHR")
    assert page.locator(":target li").count()


def test_awkward_names_are_text_on_every_page(page, awkward, awkward_names):
    page.goto((awkward / "index.html").as_uri())
    assert names(page) == [*awkward_names[::-1]]
    assert page.title() == "<script>"
    pages = page.locator(".setups a").evaluate_all("links => links.map(link => link.href)")

    for name, address in zip(awkward_names, pages, strict=True):
        page.goto(address)
        expect(page.locator("h1")).to_have_text(f"{name} {name}")
        assert page.locator("script, [onerror]").count() == 1
    page.goto((awkward / "methods.html").as_uri())
    assert page.locator(".profile li").all_inner_texts() == [*awkward_names]


def test_no_page_is_wider_than_a_phone(page, published, awkward):
    page.set_viewport_size({"width": 360, "height": 740})

    for site in published[0], awkward:
        for path in site / "index.html", site / "methods.html", max(site.glob("setups/*")):
            page.goto(path.as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") == 360, path


def test_without_a_script_every_protocol_is_shown(browser, published):
    page = browser.new_page(java_script_enabled=False)

    page.goto((published[0] / "index.html").as_uri())

    assert page.locator("table.ranking:visible").count() == len(published[1].tables)


def test_every_link_and_picture_is_a_file_of_the_site(published):
    texts = {path: path.read_text("utf-8") for path in published[0].resolve().rglob("*.html")}

    for path, text in texts.items():
        for address in set(re.findall(r'(?:href|src|option value)="(?!data:)([^"]*)"', text)):
            parts = urlsplit(address)
            target = (path.parent / parts.path).resolve() if parts.path else path
            assert not parts.scheme
            assert target.is_file(), address
            assert not parts.fragment or f'id="{parts.fragment}"' in texts[target], address
