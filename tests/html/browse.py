"""Opens a page in a headless browser, acts as a reader, and prints what it saw as JSON.

Usage: browse.py chromium|firefox PAGE [ACTION...]. Fails on any network request, on any error in the page, and
on a figure in a table that has no value to be sorted by.
"""

import base64
import io
import itertools
import json
import pathlib
import shutil
import sys
import time

import pdfplumber
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.by import By
from selenium.webdriver.common.print_page_options import PrintOptions
from selenium.webdriver.support.ui import Select, WebDriverWait

DOWNLOADS = pathlib.Path("downloads").resolve()
WATCH = """
window.faults = [];
addEventListener("error", (event) => faults.push(event.message));
addEventListener("unhandledrejection", (event) => faults.push(String(event.reason)));
addEventListener("securitypolicyviolation", (event) => faults.push(event.blockedURI));
"""
SNAPSHOT = """
const shown = (selector) => [...document.querySelectorAll(selector)].filter((node) => node.checkVisibility());
const byId = (nodes, describe) => Object.fromEntries(nodes.map((node) => [node.id, describe(node)]));
const texts = (nodes) => [...nodes].map((node) => node.textContent);
const chart = ({ chart }) => {
  const { title, series, x } = chart.shown();
  const chosen = chart.canvas.querySelectorAll(".chosen").length;
  return { title, chosen, range: x.range, series: series.map(({ name, marks }) => ({ name: name ?? "", marks })) };
};
const clash = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom - 2 && b.top < a.bottom - 2;
const garbled = shown(".chart svg").flatMap((svg) => {
  const frame = svg.getBoundingClientRect();
  const labels = [...svg.querySelectorAll("text")].filter((label) => label.textContent);
  const boxes = labels.map((label) => label.getBoundingClientRect());
  const isBad = (box) => box.left < frame.left - 1 || box.right > frame.right + 1 || box.height < 10 && box.width < 10;
  return texts(labels.filter((_, place) => isBad(boxes[place]) || boxes.slice(0, place).some((it) => clash(it, boxes[place]))));
});
const broken = shown("td:not(:last-child)").filter((cell) => cell.scrollWidth > cell.clientWidth + 1);
const valueless = [...document.querySelectorAll("td.number:not([data-value])")].filter((cell) => /\\d/.test(cell.textContent));
faults.push(...texts(valueless).map((text) => `${text} has no value`));
return {
  text: document.body.innerText,
  address: location.hash,
  charts: byId(shown(".chart"), chart),
  tables: byId(shown("table[id]"), (table) => [...table.rows].map((row) => texts(row.cells))),
  chosen: byId(shown("select"), (select) => select.selectedOptions[0].text),
  current: texts(shown("tr[aria-current] td:first-child")),
  hint: getComputedStyle(document.activeElement, "::after").content,
  fields: byId(shown("input"), (input) => input.value),
  tooltip: texts(shown(".tooltip")).flatMap((text) => text.split("\\n")),
  foreign: document.querySelectorAll("body :is(a[*|href], img, iframe, marquee)").length,
  width: innerWidth,
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  garbled: [...garbled, ...texts(broken)],
  faults: [...faults, ...performance.getEntriesByType("resource").map(({ name }) => name).filter((url) => !/^(blob|data):/.test(url))],
};
"""
# From the middle of the chart's canvas.
PLACE_OF_MARK = """
const [{ chart }, name, place] = [document.getElementById(arguments[0]), arguments[1], arguments[2]];
const series = chart.figure.series.find((series) => series.name === name);
const [left, right, top, bottom] = chart.drawing.extent(series, series.marks[place]);
return [(left + right - chart.canvas.clientWidth) / 2, (top + bottom - chart.canvas.clientHeight) / 2].map(Math.round);
"""
TYPE_AT_ONCE = """
const [field, text] = arguments;
field.value = text;
field.dispatchEvent(new Event("input"));
const { figure } = document.getElementById("efficiency").chart;
return { answer: document.getElementById("interval-answer").textContent, title: figure?.title ?? null };
"""


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "no-sandbox", "disable-gpu", "disable-background-networking", "disable-component-update"):
        options.add_argument(f"--{flag}")
    options.add_experimental_option("prefs", {"download.default_directory": str(DOWNLOADS)})
    options.enable_bidi = True
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr") or shutil.which("firefox")
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(DOWNLOADS))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    options.enable_bidi = True
    return webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver")))


class Reader:
    """Each public method is an action. What it returns is added to the snapshot that follows."""

    def __init__(self, browser):
        self.browser = browser

    def _find(self, selector):
        found = self.browser.find_element(By.CSS_SELECTOR, selector)
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", found)
        return found

    def _await(self, condition):
        return WebDriverWait(self.browser, 120, 0.05).until(lambda _: condition())

    def _settle(self):
        self._await(lambda: self.browser.find_elements(By.CSS_SELECTOR, "body[data-drawn]"))
        self.browser.execute_script(WATCH)

    def _at_mark(self, chart, series, place):
        canvas, offset = (
            self._find(f"#{chart} .canvas"),
            self.browser.execute_script(PLACE_OF_MARK, chart, series, int(place)),
        )
        return ActionChains(self.browser, duration=0).move_to_element_with_offset(canvas, *offset)

    def hover(self, *mark):
        self._at_mark(*mark).perform()

    def click(self, *mark):
        before = self.browser.current_url
        self._at_mark(*mark).click().perform()
        self._await(lambda: self.browser.current_url != before)

    def tap(self, chart, series, place):
        canvas = self._find(f"#{chart} .canvas")
        offset = self.browser.execute_script(PLACE_OF_MARK, chart, series, int(place))
        finger = ActionBuilder(self.browser, mouse=PointerInput("touch", "finger"), duration=0)
        finger.pointer_action.move_to(canvas, *offset).pointer_down().pointer_up()
        finger.perform()
        time.sleep(1)

    def click_row(self, table, place):
        self._find(f"#{table} tbody tr:nth-child({int(place) + 1}) td").click()

    def unfold(self):
        self.browser.execute_script("document.querySelectorAll('details').forEach((node) => (node.open = true))")

    def double_click(self, *mark):
        self._at_mark(*mark).double_click().perform()
        time.sleep(1)

    def zoom(self, chart):
        """Drags over the middle half of the plot."""
        canvas = self._find(f"#{chart} .canvas")
        area = self.browser.execute_script("return arguments[0].parentElement.chart.drawing.area", canvas)
        start, end = (
            round(area["left"] + share * (area["right"] - area["left"]) - canvas.size["width"] / 2)
            for share in (0.25, 0.75)
        )
        drag = ActionChains(self.browser, duration=0).move_to_element_with_offset(canvas, start, 0).click_and_hold()
        drag.move_to_element_with_offset(canvas, end, 0).release().perform()

    def press(self, target, *keys):
        """Reaches `target` by Tab alone."""
        goal = self.browser.find_element(By.CSS_SELECTOR, target)
        self._await(
            lambda: (
                self.browser.switch_to.active_element == goal
                or ActionChains(self.browser).send_keys(Keys.TAB).perform()
            )
        )
        ActionChains(self.browser).send_keys(*(getattr(Keys, key, key) for key in keys)).perform()

    def sort(self, table, heading):
        self._find(f"#{table}").find_element(By.XPATH, f".//button[text()='{heading}']").click()

    def choose(self, select, index):
        Select(self._find(f"#{select}")).select_by_index(int(index))

    def type(self, field, text):
        typing = ActionChains(self.browser, duration=0).click(self._find(f"#{field}"))
        typing.key_down(Keys.CONTROL).send_keys("a").key_up(Keys.CONTROL).send_keys(text).perform()

    def type_each(self, field, file):
        """Gives the answer about the interval, and its chart's title, for each text of a JSON list."""
        found, texts = self._find(f"#{field}"), json.loads(pathlib.Path(file).read_text())
        return {"answers": [self.browser.execute_script(TYPE_AT_ONCE, found, text) for text in texts]}

    def leave_and_go_back(self):
        other = pathlib.Path("other.html")
        other.write_text("elsewhere")
        self.browser.get(other.resolve().as_uri())
        self.browser.back()
        self._settle()

    def open_its_address_anew(self):
        address = self.browser.current_url
        self.browser.get("about:blank")
        self.browser.get(address)
        self._settle()

    def resize(self, width):
        viewport = {"width": int(width), "height": 900}
        self.browser.browsing_context.set_viewport(context=self.browser.current_window_handle, viewport=viewport)
        is_redrawn = "return [...document.querySelectorAll('.chart:not([hidden])')].every(({chart}) => chart.drawnWidth === chart.width())"
        self._await(lambda: self.browser.execute_script(is_redrawn))

    def save(self, chart, kind):
        def files():
            return {file for file in DOWNLOADS.glob(f"*.{kind.lower()}") if file.stat().st_size}

        before = files()
        self._find(f"#{chart} .tools").find_element(By.XPATH, f"button[text()='{kind}']").click()
        (file,) = self._await(lambda: files() - before)
        return {"saved": file.name}

    def print(self):
        """Gives the words on paper, those that reach past its margins or lie over others, and the least letter."""
        options = PrintOptions()
        options.shrink_to_fit, options.background = False, True
        document = base64.b64decode(self.browser.print_page(options))
        pathlib.Path("page.pdf").write_bytes(document)
        printed, misplaced, sizes = [], [], []
        for page in pdfplumber.open(io.BytesIO(document)).pages:
            words = page.dedupe_chars().extract_words(x_tolerance=1.5, use_text_flow=True)
            printed.append(" ".join(word["text"] for word in words))
            sizes += [word["height"] for word in words if word["upright"] and word["text"].isalpha()]
            misplaced += [
                word["text"] for word in words if word["x1"] > page.width - 25 or word["bottom"] > page.height - 25
            ]
            for a, b in itertools.combinations(words, 2):
                across, down = (
                    min(a[end], b[end]) - max(a[start], b[start]) for start, end in (("x0", "x1"), ("top", "bottom"))
                )
                misplaced += [f"{a['text']} over {b['text']}"] * (across > 2 and down > 3)
        return {"printed": printed, "misplaced": misplaced, "least_points": min(sizes)}

    def photograph(self, file):
        height = self.browser.execute_script("return document.documentElement.scrollHeight")
        viewport = {"width": self.browser.execute_script("return innerWidth"), "height": height}
        self.browser.browsing_context.set_viewport(context=self.browser.current_window_handle, viewport=viewport)
        self.browser.save_screenshot(file)


def main(kind, file, *actions):
    """An action is a method of `Reader` and its arguments, joined by colons. Prints a snapshot first and after each."""
    DOWNLOADS.mkdir(exist_ok=True)
    with {"chromium": chromium, "firefox": firefox}[kind]() as browser:
        reader = Reader(browser)
        browser.get(pathlib.Path(file).resolve().as_uri())
        reader._settle()
        reader.resize(1240)
        snapshots = [browser.execute_script(SNAPSHOT)]
        for name, *arguments in (action.split(":") for action in actions):
            more = getattr(reader, name)(*arguments) or {}
            snapshots.append(browser.execute_script(SNAPSHOT) | more)
    assert not any(snapshot["faults"] for snapshot in snapshots), [snapshot["faults"] for snapshot in snapshots]
    json.dump(snapshots, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
