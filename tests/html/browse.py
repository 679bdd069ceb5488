"""Opens a page in headless Chromium, acts as a reader, and prints what it saw as JSON.

Usage: browse.py PAGE [ACTION...]. Fails on any network request and on any error or warning in the console.
"""

import json
import os
import pathlib
import shutil
import sys
import tempfile

from playwright.sync_api import sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SNAPSHOT = """() => {
  const shown = (selector) => [...document.querySelectorAll(selector)].filter((node) => node.checkVisibility());
  const byId = (nodes, describe) => Object.fromEntries(nodes.map((node) => [node.id, describe(node)]));
  const traces = (chart) => chart.data.map(({ name, x, y, base }) => ({ name, x, y, base }));
  const texts = (nodes) => [...nodes].map((node) => node.textContent);
  return {
    text: document.body.innerText,
    charts: byId(shown(".chart"), (chart) => ({ traces: traces(chart), range: chart.layout.xaxis.range })),
    tables: byId(shown("table"), (table) => [...table.rows].map((row) => texts(row.cells))),
    chosen: byId(shown("select"), (select) => select.selectedOptions[0].text),
    tooltip: texts(document.querySelectorAll(".hovertext .line")),
    foreign: document.querySelectorAll("body :is(a[*|href], img, iframe, marquee)").length,
  };
}"""


def middle_of_bar(page, chart, trace, bar):
    shape = page.locator(f"#{chart} .trace.bars").nth(int(trace)).locator("path").nth(int(bar))
    shape.scroll_into_view_if_needed()
    box = shape.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def hover(page, *bar):
    page.mouse.move(*middle_of_bar(page, *bar))
    page.wait_for_selector(".hovertext")


def click(page, *bar):
    hover(page, *bar)
    before = page.input_value("#checkpoint-choice"), page.input_value("#image-choice")
    page.mouse.click(*middle_of_bar(page, *bar))
    changed = "([a, b]) => byId('checkpoint-choice').value !== a || byId('image-choice').value !== b"
    page.wait_for_function(changed, arg=list(before))


def zoom(page, chart):
    """Drags over the middle half of the chart."""
    area = page.locator(f"#{chart} .nsewdrag").first
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 3 / 4, box["y"] + box["height"] / 2, steps=4)
    page.mouse.up()
    page.wait_for_function("(id) => byId(id).layout.xaxis.range[0] > 0", arg=chart)


def sort(page, table, heading):
    page.locator(f"#{table}").get_by_role("button").get_by_text(heading, exact=True).click()


def choose(page, select, index):
    page.select_option(f"#{select}", index=int(index))


def photograph(page, file):
    page.screenshot(path=file, full_page=True)


def main(file, *actions):
    """An action is a function above and its arguments, joined by colons. Prints a snapshot before and after each."""
    url, faults = pathlib.Path(file).resolve().as_uri(), []
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as profile:
        browser = playwright.chromium.launch_persistent_context(
            profile,
            executable_path=shutil.which("chromium"),
            args=FLAGS,
            chromium_sandbox=os.geteuid() != 0,
            viewport={"width": 1240, "height": 900},
        )
        browser.set_default_timeout(120_000)
        page = browser.new_page()
        page.on("request", lambda request: request.url == url or faults.append(f"request for {request.url}"))
        page.on("console", lambda line: line.type in ("error", "warning") and faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append("a dialog opened"), dialog.dismiss()))
        page.goto(url)
        assert not faults, faults
        page.wait_for_selector("body[data-drawn]")
        snapshots = [page.evaluate(SNAPSHOT)]
        known = {action.__name__: action for action in (hover, click, zoom, sort, choose, photograph)}
        for name, *arguments in (action.split(":") for action in actions):
            known[name](page, *arguments)
            snapshots.append(page.evaluate(SNAPSHOT))
        browser.close()
    assert not faults, faults
    json.dump(snapshots, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
