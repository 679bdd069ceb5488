// A figure on the page, which the reader can zoom, point at, choose from and save.
/* global byId, address, drawFigure, element, fileName, savePng, saveSvg, COLORS */
/* exported Chart */
"use strict";

const PRINTED_WIDTH = 700;
/** Of each of two charts that are printed side by side. */
const PRINTED_HALF = 340;
/** A click waits this long to see whether it is half of a double one. */
const DOUBLE_CLICK_MS = 350;
const NEAR_PIXELS = 5;
const FINGER_PIXELS = 20;

/**
 * Beside what `drawFigure` takes, a figure may have `tip(series, place)` for the lines of a tooltip, `pick(target)` for a
 * click, `isChosen(target)`, a `remark` to follow its title, and `isTiled` if its marks lie side by side.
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
    this.tooltip = part(node, "div", { className: "tooltip", hidden: true, role: "status" });
    const tools = part(node, "div", { className: "tools screen" });
    const actions = {
      "Zoom in": () => this.move(0.25, 0.75),
      "Zoom out": () => this.move(-0.5, 1.5),
      Reset: () => this.zoom(null),
      SVG: () => this.save(saveSvg),
      PNG: () => this.save(savePng),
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
      "+": () => this.move(0.25, 0.75),
      "=": () => this.move(0.25, 0.75),
      "-": () => this.move(-0.5, 1.5),
      0: () => this.zoom(null),
      ArrowLeft: () => this.move(-0.25, 0.75),
      ArrowRight: () => this.move(0.25, 1.25),
      ArrowDown: () => this.step(1),
      ArrowUp: () => this.step(-1),
      Enter: () => this.targetOf(this.visited()) && this.figure.pick(this.targetOf(this.visited())),
      Escape: () => this.leave(),
    };
    on("keydown", (event) => {
      if (event.ctrlKey || event.altKey || event.metaKey || !(event.key in keys)) return;
      event.preventDefault();
      keys[event.key]();
    });
    on("pointerdown", (event) => {
      clearTimeout(this.click);
      this.pressed = event.button === 0 ? this.pointOf(event) : undefined;
      this.canvas.setPointerCapture(event.pointerId);
    });
    const isTouch = (event) => event.pointerType === "touch";
    on("pointermove", (event) => (this.pressed ? this.drag(this.pointOf(event)) : this.hover(this.pointOf(event))));
    on(
      "pointerup",
      (event) => this.pressed && this.release(this.pointOf(event), isTouch(event) ? FINGER_PIXELS : NEAR_PIXELS),
    );
    on("pointercancel", () => this.draw());
    // A finger leaves as soon as it lifts, so what it tapped stays until the next tap.
    on("pointerleave", (event) => isTouch(event) || this.leave());
    addEventListener("pointerdown", () => this.leave());
    on("blur", () => this.leave());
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
    if (!Chart.isPrinting) return Math.max(this.node.clientWidth, 240);
    const beside = this.node.closest(".beside")?.querySelectorAll(".chart:not([hidden])");
    return beside?.length > 1 ? PRINTED_HALF : PRINTED_WIDTH;
  }

  /** As the reader has zoomed it. */
  shown() {
    const zoom = (address.get(`zoom-${this.node.id}`) ?? "").split("_").map(Number);
    const [low, high] = this.figure.x.range;
    const range = [Math.max(zoom[0], low), Math.min(zoom[1], high)];
    const { title, remark, x } = this.figure;
    return {
      ...this.figure,
      title: remark ? `${title} (${remark})` : title,
      x: range[0] < range[1] ? { ...x, range } : x,
    };
  }

  draw() {
    this.pressed = undefined;
    if (!this.figure) return;
    this.drawnWidth = this.width();
    this.drawing = drawFigure(this.shown(), this.drawnWidth, this.node.id);
    for (const series of this.figure.isChosen ? this.figure.series : []) {
      series.targets.forEach(
        (target, place) => this.figure.isChosen(target) && this.outline(series, place, { class: "chosen" }),
      );
    }
    this.canvas.ariaLabel = this.figure.title;
    this.canvas.replaceChildren(this.drawing.svg);
  }

  /** Draws a frame around a mark. */
  outline(series, place, look) {
    const [left, right, top, bottom] = this.drawing.extent(series, series.marks[place]);
    const margin = series.shape === "boxes" ? 1 : 4;
    const frame = {
      x: left - margin,
      y: top - margin,
      width: right - left + 2 * margin,
      height: bottom - top + 2 * margin,
    };
    return element(this.drawing.marks, "rect", {
      fill: "none",
      stroke: COLORS.ink,
      "stroke-width": 2,
      ...frame,
      ...look,
    });
  }

  zoom(range) {
    this.leave();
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

  /** The series whose marks have something to tell. */
  telling() {
    return this.figure.series.filter((series) => series.marks.length > 0 && this.figure.tip?.(series, 0)?.length);
  }

  targetOf(found) {
    return this.figure.pick && found?.series.targets[found.place];
  }

  /** The nearest mark of the topmost series that has one near; or else the nearest of all within `reach`. */
  markAt({ x, y }, reach) {
    if (x < this.drawing.area.left - reach || x > this.drawing.area.right + reach) return;
    const nearestOf = (series) => {
      let nearest = { distance: Infinity };
      series.marks.forEach((mark, place) => {
        const [left, right, top, bottom] = this.drawing.extent(series, mark);
        const distance = Math.hypot(Math.max(left - x, x - right, 0), Math.max(top - y, y - bottom, 0));
        if (distance < nearest.distance) nearest = { distance, series, place };
      });
      return nearest;
    };
    const nearest = this.telling().toReversed().map(nearestOf);
    const within = (most) => nearest.filter(({ distance }) => distance <= most);
    return within(this.figure.isTiled ? 0 : NEAR_PIXELS)[0] ?? within(reach).sort((a, b) => a.distance - b.distance)[0];
  }

  hover(point) {
    const found = this.markAt(point, NEAR_PIXELS);
    this.canvas.style.cursor = this.targetOf(found) ? "pointer" : "";
    this.tell(found, point);
  }

  /** Shows the tooltip of a mark, or none. */
  tell(found, { x, y }) {
    this.leave();
    if (!found) return;
    this.tooltip.hidden = false;
    this.tooltip.textContent = this.figure.tip(found.series, found.place).join("\n");
    this.tooltip.style.left = `${Math.max(Math.min(x + 12, this.drawnWidth - this.tooltip.offsetWidth), 0)}px`;
    this.tooltip.style.top = `${y + 16}px`;
  }

  leave() {
    this.tooltip.hidden = true;
    this.cursor?.frame.remove();
    this.cursor = undefined;
  }

  /** The marks in view, from left to right. */
  stops() {
    const { area, extent } = this.drawing;
    const stops = this.telling().flatMap((series) =>
      series.marks.map((mark, place) => ({ series, place, box: extent(series, mark) })),
    );
    const inView = stops.filter(({ box }) => box[1] >= area.left && box[0] <= area.right);
    return inView.sort((a, b) => a.box[0] - b.box[0] || a.box[2] - b.box[2]);
  }

  /** The mark that the keyboard is at. */
  visited() {
    return this.stops()[this.cursor?.stop];
  }

  /** Goes to the next mark or the one before, and from either end to the other. */
  step(by) {
    const stops = this.stops();
    if (stops.length === 0) return;
    const stop = ((this.cursor?.stop ?? (by > 0 ? -1 : 0)) + by + stops.length) % stops.length;
    const { series, place, box } = stops[stop];
    this.tell(stops[stop], {
      x: Math.max(box[0], this.drawing.area.left),
      y: Math.min(box[3], this.drawing.area.bottom),
    });
    this.cursor = { stop, frame: this.outline(series, place, { "stroke-dasharray": "3 2" }) };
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

  /** A finger cannot hover, so a tap also tells of its mark. */
  release(point, reach) {
    const ends = [this.pressed.x, point.x].sort((a, b) => a - b);
    this.pressed = undefined;
    this.band?.remove();
    if (ends[1] - ends[0] > NEAR_PIXELS) return this.zoom(ends.map(this.drawing.x.valueAt));
    const found = this.markAt(point, reach);
    this.tell(found, point);
    const target = this.targetOf(found);
    if (target) this.click = setTimeout(() => this.figure.pick(target), DOUBLE_CLICK_MS);
  }

  save(saveAs) {
    saveAs(this.shown(), fileName(`${Chart.prefix} ${this.figure.title}`));
  }
}
