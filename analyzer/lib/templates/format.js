// Figures in words, in the units of the text report.
/* exported format, byteUnit, timeUnit, byId, largest */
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

function byteUnit(bytes) {
  const power = Math.floor(Math.log2(Math.max(bytes, 1)) / 10);
  return { name: BYTE_UNITS[power], size: 1024 ** power };
}

function timeUnit(seconds) {
  return TIME_UNITS.find((unit) => Math.abs(seconds) >= unit.from);
}

/** As `toFixed`, but an exact half goes to the even digit, as it does in the text report. */
function fixed(value, decimals) {
  const isHalf = Math.abs(value * 2 ** (decimals + 1)) % 2 === 1;
  return (isHalf ? (2 * Math.round((value * 10 ** decimals) / 2)) / 10 ** decimals : value).toFixed(decimals);
}

const format = {
  bytes(bytes) {
    const unit = byteUnit(bytes);
    return `${fixed(bytes / unit.size, bytes % unit.size === 0 ? 0 : 1)} ${unit.name}`;
  },
  seconds(seconds) {
    const unit = timeUnit(seconds);
    const value = unit.size < 1 ? seconds * Math.round(1 / unit.size) : seconds / unit.size;
    const decimals = Math.abs(value) < 9.995 ? 2 : Math.abs(value) < 99.95 ? 1 : 0;
    return seconds === 0 ? "0 s" : `${fixed(value, decimals)} ${unit.name}`;
  },
  /** A multiple, to about three digits. */
  factor(factor) {
    if (factor >= 100) return format.count(Math.round(factor));
    return fixed(factor, factor >= 10 ? 1 : factor >= 0.1 ? 2 : Math.min(1 - Math.floor(Math.log10(factor)), 12));
  },
  count: (count) => count.toLocaleString("en-US"),
  percent: (share) => `${fixed(share * 100, 2)}%`,
  pass: (pass) => `${pass.is_restart ? "restart" : "checkpoint"} ${pass.number}`,
  /** Lines of a tooltip. Each is a text, or `[name, value, how to show it]`; empty and unknown ones drop out. */
  tooltip(...lines) {
    const words = ([name, value, show]) => (value === null ? "" : `${name} ${show(value)}`);
    return lines.map((line) => (Array.isArray(line) ? words(line) : line)).filter(Boolean);
  },
};
