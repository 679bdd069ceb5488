// Figures in words, in the units of the text report.
/* exported format, byteUnit, timeUnit, byId */
"use strict";

const byId = (id) => document.getElementById(id);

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
  /** Plotly reads its labels as a dialect of HTML, links included. */
  label: (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;"),
  /** Lines of a tooltip. Each is a text, or `[name, value, how to show it]`; empty and unknown ones drop out. */
  tooltip(...lines) {
    const words = ([name, value, show]) => (value === null ? "" : `${name} ${show(value)}`);
    const texts = lines.map((line) => (Array.isArray(line) ? words(line) : line));
    return texts.filter(Boolean).map(format.label).join("<br>");
  },
};
