// Lengths of time as people type them, by the rules of `timespan.rs` and with its messages.
/* exported parseTime */
"use strict";

const YEAR = 365.25 * 86400;
const TYPED_UNITS = [
  [/^(ns|nsec|nanoseconds?)$/, 1e-9],
  [/^([uµμ]s|usec|microseconds?)$/, 1e-6],
  [/^(ms|msec|milliseconds?)$/, 1e-3],
  [/^(s|secs?|seconds?)$/, 1],
  [/^(m|mins?|minutes?)$/, 60],
  [/^(h|hrs?|hours?)$/, 3600],
  [/^(d|days?)$/, 86400],
  [/^(w|wks?|weeks?)$/, 7 * 86400],
  [/^(mo|months?)$/, YEAR / 12],
  [/^(y|yrs?|years?)$/, YEAR],
];
/** A number, its unit, and what may stand before the next number. */
const TERM = /^([\d.,]*(?:e[+-]?[\d.,]+)?)\s*(\p{Alphabetic}*)(?:\.(?!\p{N}))?[\s,]*(?:and \s*)?/u;

function refuse(reason) {
  throw new RangeError(reason);
}

/** `hours:minutes:seconds`, after `days-` as batch systems write it. */
function parseClock(text) {
  const [, days = "0", rest] = text.match(/^(?:([^-]*)-)?(.*)$/s);
  const fields = [days, ...rest.split(":")];
  const [day, hours, minutes, seconds] = fields.map(Number);
  const areNumbers = fields.every((field) => /^\d+\.?\d*(e[+-]?\d+)?$/.test(field));
  if (areNumbers && fields.length === 3) refuse(`it is ambiguous: write ${hours}h${minutes}m or ${hours}m${minutes}s`);
  if (!(areNumbers && fields.length === 4 && minutes < 60 && seconds < 60))
    refuse("a time with colons is hours:minutes:seconds, as in 01:30:00");
  return day * 86400 + hours * 3600 + minutes * 60 + seconds;
}

function sumOfTerms(text, lastUnit = Infinity) {
  const [term, digits, name] = text.match(TERM);
  if (/^[^,]*,[^,.]{3}([,.]|$)/.test(digits))
    refuse(`the comma in ${digits} is ambiguous: leave it out, or write a decimal point`);
  const value = digits ? Number(digits.replaceAll(",", ".")) : NaN;
  if (/^(inf|nan)/.test(text)) refuse("a time must be finite");
  if (Number.isNaN(value)) refuse("expected a number and a unit, as in 45s, 90min, 1h30m or 2.5d");
  if (!name) refuse(`${digits} needs a unit, as in ${digits}s, ${digits}min or ${digits}h`);
  const unit = TYPED_UNITS.find(([names]) => names.test(name))?.[1];
  if (!unit) refuse(`${name} is not a unit: use ms, s, min, h, d, w, month or y`);
  if (unit >= lastUnit) refuse("it is ambiguous: name each unit once, the largest first, as in 1h30m");
  return value * unit + (term === text ? 0 : sumOfTerms(text.slice(term.length), unit));
}

/** Seconds. Throws a `RangeError` that says what is wrong. */
function parseTime(typed, { mayBeZero }) {
  const text = typed.trim().toLowerCase().replace(/^\+/, "");
  if (/^[-−]/.test(text)) refuse("a time cannot be negative");
  const seconds = text.includes(":") ? parseClock(text) : sumOfTerms(text);
  if (seconds > 1e9 * YEAR) refuse("a time must be finite, and at most a billion years");
  if (seconds > 0 && seconds < 1e-12) refuse("it is too short: the least is 0.001ns");
  if (seconds === 0 && !mayBeZero) refuse("it must be more than zero");
  return seconds;
}
