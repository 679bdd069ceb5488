// Figures in words, in the units of the text report.
/* exported format, byteUnit, timeUnit, parseTime, parseFigure, byId, largest */
"use strict";

const byId = (id) => document.getElementById(id);

/** Unlike a spread into `Math.max`, this takes any number of values. */
const largest = (values) => values.reduce((most, value) => Math.max(most, value ?? 0), 0);

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const TIME_UNITS = [
  { name: "d", size: 86400, from: 96 * 3600 },
  { name: "h", size: 3600, from: 3600 },
  { name: "min", size: 60, from: 120 },
  { name: "s", size: 1, from: 1 },
  { name: "ms", size: 1e-3, from: 1e-3 },
  { name: "µs", size: 1e-6, from: 1e-6 },
  { name: "ns", size: 1e-9, from: 0 },
];

const TYPED_UNITS = [
  [/^ns$/, 1e-9],
  [/^[uµ]s$/, 1e-6],
  [/^ms$/, 1e-3],
  [/^s(ec(ond)?s?)?$/, 1],
  [/^m(in(ute)?s?)?$/, 60],
  [/^h((ou)?rs?)?$/, 3600],
  [/^d(ays?)?$/, 86400],
  [/^w(eeks?)?$/, 7 * 86400],
  [/^y((ea)?rs?)?$/, 365.25 * 86400],
];

function byteUnit(bytes) {
  const power = Math.floor(Math.log2(Math.max(bytes, 1)) / 10);
  return { name: BYTE_UNITS[power], size: 1024 ** power };
}

function timeUnit(seconds) {
  return TIME_UNITS.find((unit) => Math.abs(seconds) >= unit.from);
}

const format = {
  bytes(bytes) {
    const unit = byteUnit(bytes);
    return `${(bytes / unit.size).toFixed(bytes % unit.size === 0 ? 0 : 1)} ${unit.name}`;
  },
  seconds(seconds) {
    const unit = timeUnit(seconds);
    return seconds === 0 ? "0 s" : `${(seconds / unit.size).toPrecision(3).replace("1.00e+3", "1000")} ${unit.name}`;
  },
  count: (count) => count.toLocaleString("en-US"),
  percent: (share) => `${(share * 100).toFixed(2)}%`,
  pass: (pass) => `${pass.is_restart ? "restart" : "checkpoint"} ${pass.number}`,
  /** Lines of a tooltip. Each is a text, or `[name, value, how to show it]`; empty and unknown ones drop out. */
  tooltip(...lines) {
    const words = ([name, value, show]) => (value === null ? "" : `${name} ${show(value)}`);
    return lines.map((line) => (Array.isArray(line) ? words(line) : line)).filter(Boolean);
  },
};

/** Seconds, from a time such as "90 min", "1h30m" or "01:30:00". NaN if it is none, or lacks its unit. */
function parseTime(typed) {
  const text = typed.trim().toLowerCase();
  const clock = text.match(/^(\d+):(\d\d):(\d\d)$/);
  if (clock) return clock[1] * 3600 + clock[2] * 60 + Number(clock[3]);
  const size = (word) => TYPED_UNITS.find(([names]) => names.test(word))?.[1] ?? NaN;
  const parts = [...text.matchAll(/(\d+\.?\d*|\.\d+)\s*([a-zµ]+)\s*/gy)];
  if (parts.map(([all]) => all).join("") !== text || parts.length === 0) return text === "0" ? 0 : NaN;
  return parts.reduce((sum, [, count, word]) => sum + count * size(word), 0);
}

/** The value of a figure that `format` or the report wrote, to sort by. */
function parseFigure(text) {
  const [, digits, unit] = text.replaceAll(",", "").match(/^(-?[\d.]+) ?([a-zµ]*)/i) ?? [];
  const size = BYTE_UNITS.includes(unit) ? 1024 ** BYTE_UNITS.indexOf(unit) : 1;
  return digits * (TIME_UNITS.find(({ name }) => name === unit)?.size ?? size);
}
