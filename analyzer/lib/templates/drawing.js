// Draws a figure as SVG that needs no style sheet. `charts/figure.rs` says what a figure holds.
/* global format, byteUnit, timeUnit */
/* exported COLORS, drawFigure, element */
"use strict";

const COLORS = { write: "#1f6fb5", read: "#d9730d", faint: "#b9c2cc", ink: "#1d2733" };
/** The width of a label's character at most, and the height of its line. */
const CHARACTER = 6.8;
const LINE = 18;
const ROUND_TIMES = [1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1, 10, 60, 600, 3600, 36000].concat(
  Array.from({ length: 9 }, (_, power) => 86400 * 10 ** power),
);
const ROUND_SIZES = Array.from({ length: 21 }, (_, power) => 4 ** power);

function element(parent, name, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.textContent = text;
  parent?.append(node);
  return node;
}

/** Gives the place of a value between `from` and `to`, and by `valueAt` the value of a place. */
function scale({ log, range }, from, to) {
  const [bend, straighten] = log ? [Math.log, Math.exp] : [Number, Number];
  const [low, high] = range.map(bend);
  const exact = (value) => from + ((to - from) * (bend(value) - low)) / (high - low);
  const place = (value) => Math.round(10 * Math.min(Math.max(exact(value), -1e5), 1e5)) / 10;
  place.valueAt = (at) => straighten(low + ((high - low) * (at - from)) / (to - from));
  return place;
}

/** At most about `room` of `[value, label]`. */
function ticks(axis, room) {
  const [low, high] = axis.range.toSorted((a, b) => a - b);
  const thinned = (all) => all.filter((_, place) => place % Math.ceil(all.length / Math.max(room, 1)) === 0);
  const isWithin = ([value]) => value >= low && value <= high;
  if (axis.labels?.length) return thinned(axis.labels.map((label, row) => [row, label]).filter(isWithin));
  if (axis.log) {
    const short = (seconds) => format.seconds(seconds).replace(/\.0+ /, " ");
    const [round, show] = axis.kind === "bytes" ? [ROUND_SIZES, format.bytes] : [ROUND_TIMES, short];
    const found = round.map((value) => [value, show(value)]).filter(isWithin);
    if (found.length > 1 || axis.kind === "bytes") return thinned(found);
  }
  const unit = { time: timeUnit, bytes: byteUnit }[axis.kind]?.(high) ?? { size: 1 };
  const suffix = unit.name ? ` ${unit.name}` : axis.kind === "percent" ? "%" : "";
  const rough = Math.max((high - low) / unit.size / Math.max(room, 2), axis.kind === "count" ? 1 : 1e-12);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5].map((digit) => digit * power).find((step) => step >= rough) ?? 10 * power;
  const decimals = Math.max(-Math.floor(Math.log10(step)), 0);
  const [first, last] = [Math.ceil(low / unit.size / step), Math.floor(high / unit.size / step + 1e-9)];
  const words = (value) =>
    (value + 0).toLocaleString("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
  return Array.from({ length: last - first + 1 }, (_, count) => (first + count) * step).map((value) => [
    value * unit.size,
    words(value) + suffix,
  ]);
}

/** `[left, right, top, bottom]`. The briefest box stays visible. */
function extentOf(shape, [x0, x1, y0, y1], { x, y }) {
  const isPoint = shape === "points" || shape === "line";
  const [top, bottom] = isPoint ? [y(y0), y(y0)] : [y(y0), y(y1)].sort((a, b) => a - b);
  return isPoint ? [x(x0), x(x0), top, bottom] : [x(x0), Math.max(x(x1), x(x0) + 1), top, Math.max(bottom, top + 0.5)];
}

function drawSeries(parent, { shape, color, marks, width }, scales) {
  const { x, y } = scales;
  const box = ([left, right, top, bottom]) => `M${left} ${top}H${right}V${bottom}H${left}z`;
  const step = {
    boxes: (mark) => box(extentOf(shape, mark, scales)),
    line: ([x0, , y0], place) => `${place ? "L" : "M"}${x(x0)} ${y(y0)}`,
    points: ([x0, , y0]) => `M${x(x0)} ${y(y0)}h0.01`,
    strokes: ([x0, x1, y0, y1]) => `M${x(x0)} ${y(y0)}L${x(x1) + 0.01} ${y(y1)}`,
  }[shape];
  const pen = {
    fill: "none",
    stroke: color,
    "stroke-width": width ?? { line: 2, points: 6, strokes: 3 }[shape],
    "stroke-linecap": "round",
  };
  const look = shape === "boxes" ? { fill: color, "shape-rendering": "crispEdges" } : pen;
  return element(parent, "path", { d: marks.map(step).join(""), ...look });
}

/** Writes the title and the legend over as many lines as they need, and returns where they end. */
function drawHead(svg, figure, width) {
  let y = 0;
  for (const [line] of figure.title.matchAll(
    new RegExp(`\\S.{0,${Math.floor(width / 8.6)}}(?=\\s|$)|\\S{1,${Math.floor(width / 8.6)}}`, "g"),
  )) {
    element(svg, "text", { x: 4, y: (y += LINE), "font-size": 14, "font-weight": "bold" }, line);
  }
  let x = Infinity;
  for (const { name, color } of figure.series.filter((series) => series.name)) {
    const room = name.length * CHARACTER + 26;
    if (x + room > width) [x, y] = [4, y + LINE];
    element(svg, "rect", { x, y: y - 10, width: 11, height: 11, fill: color });
    element(svg, "text", { x: x + 15, y }, name);
    x += room;
  }
  return y + 12;
}

/** Gives the `svg`, its plotting `area`, and `extent(series, mark)`. `id` is unique in the page. */
function drawFigure(figure, width, id) {
  const svg = element(null, "svg", {
    "font-family": "Helvetica, Arial, sans-serif",
    "font-size": 12,
    fill: COLORS.ink,
  });
  element(svg, "rect", { width: "100%", height: "100%", fill: "white" });
  const rows = figure.y.labels?.length;
  const height = rows ? Math.min(Math.max(rows * 22, 44), 400) : 190;
  const most = Math.floor((width * 0.28) / CHARACTER);
  const yTicks = ticks(figure.y, height / (rows ? LINE : 38)).map(([value, label]) => [
    value,
    label.length > most ? `${label.slice(0, most - 1)}…` : label,
  ]);
  const left =
    Math.round(Math.max(...yTicks.map(([, label]) => label.length), 3) * CHARACTER) + (figure.y.title ? 28 : 10);
  const top = drawHead(svg, figure, width);
  const area = { left, right: width - 26, top, bottom: top + height };
  const { right, bottom } = area;
  const scales = { x: scale(figure.x, left, right), y: scale(figure.y, bottom, top) };

  for (const [value, label] of ticks(figure.x, Math.floor((right - left) / 85))) {
    element(svg, "path", { d: `M${scales.x(value)} ${top}V${bottom}`, stroke: "#edf0f4" });
    element(svg, "text", { x: scales.x(value), y: bottom + 19, "text-anchor": "middle" }, label);
  }
  for (const [value, label] of yTicks) {
    if (!rows) element(svg, "path", { d: `M${left} ${scales.y(value)}H${right}`, stroke: "#edf0f4" });
    element(svg, "text", { x: left - 6, y: scales.y(value) + 4, "text-anchor": "end" }, label);
  }
  element(svg, "text", { x: (left + right) / 2, y: bottom + 37, "text-anchor": "middle" }, figure.x.title);
  element(
    svg,
    "text",
    { transform: `translate(14 ${top + height / 2}) rotate(-90)`, "text-anchor": "middle" },
    figure.y.title,
  );
  element(element(svg, "clipPath", { id: `${id}-area` }), "rect", {
    x: left - 3,
    y: top - 3,
    width: right - left + 6,
    height: height + 6,
  });
  const marks = element(svg, "g", { "clip-path": `url(#${id}-area)` });
  figure.series.forEach((series) => drawSeries(marks, series, scales));
  element(svg, "path", { d: `M${left} ${top}V${bottom}H${right}`, fill: "none", stroke: COLORS.faint });
  for (const [name, value] of Object.entries({ width, height: bottom + 44, viewBox: `0 0 ${width} ${bottom + 44}` }))
    svg.setAttribute(name, value);
  return { svg, marks, area, x: scales.x, extent: (series, mark) => extentOf(series.shape, mark, scales) };
}
