// A figure on the page, which the reader can zoom, point at, choose from and save.
/* global byId, address, drawFigure, element, COLORS */
/* exported Chart */
"use strict";

const SAVED_WIDTH = 900;
const PRINTED_WIDTH = 700;
/** A click waits this long to see whether it is half of a double one. */
const DOUBLE_CLICK_MS = 350;
const NEAR_PIXELS = 5;

function download(name, blob) {
  const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(blob) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

/**
 * Beside what `drawFigure` takes, a figure may have `tip(series, place)` for the lines of a tooltip, `pick(target)` for a
 * click, and `isChosen(target)`.
 */
class Chart {
  static prefix = "";
  static isPrinting = false;

  static of(id) {
    return (byId(id).chart ??= new Chart(byId(id)));
  }

  /** The changes to the address that undo the zoom of each chart whose id starts with one of `starts`. */
  static unzoomed(...starts) {
    const charts = starts.flatMap((start) => [...document.querySelectorAll(`.chart[id^="${start}"]`)]);
    return Object.fromEntries(charts.map(({ id }) => [`zoom-${id}`, null]));
  }

  constructor(node) {
    const part = (parent, name, properties) =>
      parent.appendChild(Object.assign(document.createElement(name), properties));
    this.node = node;
    this.canvas = part(node, "div", { className: "canvas", tabIndex: 0, role: "img" });
    this.tooltip = part(node, "div", { className: "tooltip", hidden: true });
    const tools = part(node, "div", { className: "tools screen" });
    const actions = {
      "Zoom in": () => this.move(0.25, 0.75),
      "Zoom out": () => this.move(-0.5, 1.5),
      Reset: () => this.zoom(null),
      SVG: () => this.saveSvg(),
      PNG: () => this.savePng(),
    };
    for (const [textContent, onclick] of Object.entries(actions)) part(tools, "button", { textContent, onclick });
    this.listen();
    new ResizeObserver(() => requestAnimationFrame(() => this.width() !== this.drawnWidth && this.draw())).observe(
      node,
    );
  }

  listen() {
    const on = (name, listener) => this.canvas.addEventListener(name, listener);
    const keys = {
      "+": [0.25, 0.75],
      "=": [0.25, 0.75],
      "-": [-0.5, 1.5],
      ArrowLeft: [-0.25, 0.75],
      ArrowRight: [0.25, 1.25],
    };
    on("keydown", (event) => {
      if (event.ctrlKey || event.altKey || event.metaKey || !(event.key in keys || event.key === "0")) return;
      event.preventDefault();
      if (event.key === "0") this.zoom(null);
      else this.move(...keys[event.key]);
    });
    on("pointerdown", (event) => {
      clearTimeout(this.click);
      this.pressed = event.button === 0 ? this.pointOf(event) : undefined;
      this.canvas.setPointerCapture(event.pointerId);
    });
    on("pointermove", (event) => (this.pressed ? this.drag(this.pointOf(event)) : this.hover(this.pointOf(event))));
    on("pointerup", (event) => this.pressed && this.release(this.pointOf(event)));
    on("pointercancel", () => this.draw());
    on("pointerleave", () => (this.tooltip.hidden = true));
    on("dblclick", () => {
      clearTimeout(this.click);
      this.zoom(null);
    });
  }

  /** With no `figure`, the chart is hidden. It is drawn anew only if its zoom or `key` has changed. */
  show(figure, key = "") {
    this.node.hidden = !figure;
    const state = `${Boolean(figure)} ${key} ${address.get(`zoom-${this.node.id}`)}`;
    this.figure = figure;
    if (state !== this.state) this.draw();
    this.state = state;
  }

  width() {
    const share = this.node.clientWidth / this.node.parentElement.clientWidth;
    return Math.max(Chart.isPrinting ? PRINTED_WIDTH * (share < 0.6 ? 0.6 : 1) : this.node.clientWidth, 240);
  }

  /** As the reader has zoomed it. */
  shown() {
    const zoom = (address.get(`zoom-${this.node.id}`) ?? "").split("_").map(Number);
    const [low, high] = this.figure.x.range;
    const range = [Math.max(zoom[0], low), Math.min(zoom[1], high)];
    return range[0] < range[1] ? { ...this.figure, x: { ...this.figure.x, range } } : this.figure;
  }

  draw() {
    this.pressed = undefined;
    if (!this.figure) return;
    this.drawnWidth = this.width();
    this.drawing = drawFigure(this.shown(), this.drawnWidth, this.node.id);
    for (const series of this.figure.isChosen ? this.figure.series : []) {
      for (const mark of series.marks.filter(
        (_, place) => series.targets[place] && this.figure.isChosen(series.targets[place]),
      )) {
        const [left, right, top, bottom] = this.drawing.extent(series, mark);
        const frame = { x: left - 1, y: top - 1, width: right - left + 2, height: bottom - top + 2 };
        element(this.drawing.marks, "rect", {
          class: "chosen",
          fill: "none",
          stroke: COLORS.ink,
          "stroke-width": 2,
          ...frame,
        });
      }
    }
    this.canvas.ariaLabel = this.figure.title;
    this.canvas.replaceChildren(this.drawing.svg);
  }

  zoom(range) {
    const [low, high] = this.figure.x.range;
    const isWhole = !range || (range[0] <= low && range[1] >= high);
    const words = isWhole
      ? null
      : [Math.max(range[0], low), Math.min(range[1], high)].map((end) => +end.toPrecision(12));
    if (isWhole || words[1] - words[0] > Math.abs(words[1]) * 1e-10)
      address.set({ [`zoom-${this.node.id}`]: words?.join("_") ?? null });
  }

  /** Shows what lies between these shares of the present width, as far as the figure reaches. */
  move(from, to) {
    const { area, x } = this.drawing;
    const [start, end] = [from, to].map((share) => area.left + share * (area.right - area.left));
    const [low, high] = this.figure.x.range;
    const overshoot = Math.max(x(low) - start, 0) - Math.max(end - x(high), 0);
    const isWhole = end - start >= x(high) - x(low) - 1;
    this.zoom(isWhole ? null : [start, end].map((place) => x.valueAt(place + overshoot)));
  }

  pointOf({ clientX, clientY }) {
    const box = this.drawing.svg.getBoundingClientRect();
    return {
      x: ((clientX - box.left) * this.drawnWidth) / box.width,
      y: ((clientY - box.top) * this.drawnWidth) / box.width,
    };
  }

  /** The nearest mark of the topmost series that has one near. */
  markAt({ x, y }) {
    if (x < this.drawing.area.left - NEAR_PIXELS || x > this.drawing.area.right + NEAR_PIXELS) return;
    for (const series of this.figure.series.toReversed()) {
      let nearest = { distance: NEAR_PIXELS };
      series.marks.forEach((mark, place) => {
        const [left, right, top, bottom] = this.drawing.extent(series, mark);
        const distance = Math.hypot(Math.max(left - x, x - right, 0), Math.max(top - y, y - bottom, 0));
        if (distance < nearest.distance) nearest = { distance, series, place };
      });
      if (nearest.series && (nearest.distance === 0 || !this.figure.isTiled)) return nearest;
    }
  }

  hover(point) {
    const found = this.markAt(point);
    const lines = (found && this.figure.tip?.(found.series, found.place)) ?? [];
    this.canvas.style.cursor = this.figure.pick && found?.series.targets[found.place] ? "pointer" : "";
    this.tooltip.hidden = lines.length === 0;
    this.tooltip.textContent = lines.join("\n");
    this.tooltip.style.left = `${Math.max(Math.min(point.x + 12, this.drawnWidth - this.tooltip.offsetWidth), 0)}px`;
    this.tooltip.style.top = `${point.y + 16}px`;
  }

  drag({ x }) {
    const { marks, area } = this.drawing;
    this.band?.remove();
    const frame = {
      x: Math.min(x, this.pressed.x),
      y: area.top,
      width: Math.abs(x - this.pressed.x),
      height: area.bottom - area.top,
    };
    this.band = element(marks, "rect", { fill: COLORS.ink, opacity: 0.15, ...frame });
  }

  release(point) {
    const ends = [this.pressed.x, point.x].sort((a, b) => a - b);
    this.pressed = undefined;
    this.band?.remove();
    if (ends[1] - ends[0] > NEAR_PIXELS) return this.zoom(ends.map(this.drawing.x.valueAt));
    const found = this.figure.pick && this.markAt(point);
    const target = found?.series.targets[found.place];
    if (target) this.click = setTimeout(() => this.figure.pick(target), DOUBLE_CLICK_MS);
  }

  fileName(ending) {
    const words = `${Chart.prefix} ${this.figure.title.replace(/\(.*\)$/, "")}`.toLowerCase().match(/[\p{L}\p{N}]+/gu);
    return `${words.join("-").slice(0, 100)}.${ending}`;
  }

  asFile() {
    const { svg } = drawFigure(this.shown(), SAVED_WIDTH, "figure");
    svg.prepend(element(null, "title", {}, this.figure.title));
    return new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
  }

  saveSvg() {
    download(this.fileName("svg"), this.asFile());
  }

  /** At three times the size, which is sharp in print. */
  async savePng() {
    const image = Object.assign(new Image(), { src: URL.createObjectURL(this.asFile()) });
    await image.decode();
    const canvas = Object.assign(document.createElement("canvas"), {
      width: 3 * image.width,
      height: 3 * image.height,
    });
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    URL.revokeObjectURL(image.src);
    canvas.toBlob((blob) => download(this.fileName("png"), blob));
  }
}
