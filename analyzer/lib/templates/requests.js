// The requests on one image or file, write beside read. A side is `{ kind, title, histogram, samples, bridges }`.
/* global COLORS, Chart, largest, format, byId */
/* exported showRequests */
"use strict";

const requestsIn = (side) => side.histogram.reduce((sum, [, requests]) => sum + requests, 0);
const isThinned = (side) => side.samples.length < requestsIn(side);

function overTime(side, what, timeTitle, y, series) {
  const end = largest(side.samples.map(([time, duration]) => time + duration)) || 1e-6;
  const tip = ({ samples }, place) => {
    if (!samples) return [];
    const [time, duration, offset, size] = samples[place];
    return format.tooltip(
      `${side.kind} of ${format.bytes(size)}`,
      ["at", time, format.seconds],
      ["took", duration || null, format.seconds],
      ["offset", offset, format.count],
    );
  };
  return {
    title: `${what} of the ${side.title}`,
    remark: isThinned(side) && `thinned to ${format.count(side.samples.length)} of ${format.count(requestsIn(side))}`,
    x: { title: timeTitle, kind: "time", range: [0, end] },
    y,
    series,
    tip,
  };
}

/** An empty request has no place on a logarithmic axis, so only the histogram shows it. */
function sizesFigure(side, sides, timeTitle) {
  const sizes = sides.flatMap(({ samples }) => samples.map(([, , , size]) => Math.max(size, 1)));
  const y = { title: "", kind: "bytes", log: true, range: [Math.min(...sizes) / 2.5, largest(sizes) * 2.5] };
  const samples = side.samples.filter(([, , , size]) => size > 0);
  const marks = samples.map(([time, , , size]) => [time, 0, size, 0]);
  return overTime(side, "Sizes", timeTitle, y, [{ shape: "points", color: COLORS[side.kind], marks, samples }]);
}

/** Each request is a stroke from its first byte at its start to its last byte at its end. */
function offsetsFigure(side, sides, timeTitle) {
  const placed = ({ samples }) => samples.filter(([, , offset]) => offset !== null);
  const y = {
    title: "",
    kind: "bytes",
    range: [0, largest(sides.flatMap(placed).map(([, , offset, size]) => offset + size)) || 1],
  };
  const samples = placed(side);
  const marks = samples.map(([time, duration, offset, size]) => [time, time + duration, offset, offset + size]);
  const bridge = (place) => {
    const [[time, duration, offset, size], [nextTime, , nextOffset]] = side.samples.slice(place, place + 2);
    return [time + duration, nextTime, offset + size, nextOffset];
  };
  const leftOut = {
    name: "requests left out",
    shape: "strokes",
    width: 1,
    color: COLORS.faint,
    marks: side.bridges.map(bridge),
  };
  const strokes = { shape: "strokes", color: COLORS[side.kind], marks, samples };
  const series = [leftOut, strokes].filter(({ marks }) => marks.length > 0);
  return samples.length > 0 && overTime(side, "Offsets", timeTitle, y, series);
}

/** `column` of a bucket is 1 for its requests, or 2 for their bytes. */
function histogramFigure(sides, subject, column) {
  const slot = (from) => (from === 0 ? 0 : Math.round(Math.log2(from)) + 1);
  const buckets = sides.flatMap((side) => side.histogram);
  const slots = buckets.map(([from]) => slot(from));
  const labels = Array.from({ length: largest(slots) + 2 }, (_, at) => format.bytes(at === 0 ? 0 : 2 ** (at - 1)));
  const width = 0.8 / sides.length;
  const bars = ({ kind, histogram }, place) => {
    const bar = (bucket) =>
      [0, 1].map((end) => slot(bucket[0]) - 0.4 + (place + end) * width).concat(0, bucket[column]);
    return { name: `${kind}s`, shape: "boxes", color: COLORS[kind], marks: histogram.map(bar), histogram };
  };
  const tip = ({ name, histogram }, place) => {
    const [from, requests, bytes] = histogram[place];
    const sizes = from === 0 ? "0 B" : `${format.bytes(from)} to under ${format.bytes(2 * from)}`;
    return format.tooltip(`${name} of ${sizes}`, ["requests", requests, format.count], ["moved", bytes, format.bytes]);
  };
  return {
    title: `${column === 1 ? "Requests" : "Bytes"} by size, ${subject}`,
    x: { title: "request size, rounded down", labels, range: [Math.min(...slots) - 0.9, largest(slots) + 0.9] },
    y: {
      title: "",
      kind: column === 1 ? "count" : "bytes",
      range: [0, largest(buckets.map((bucket) => bucket[column])) * 1.05 || 1],
    },
    series: sides.map(bars),
    isTiled: true,
    tip,
  };
}

/** Fills the charts whose ids start with `prefix`. `subject` says whose requests they are, and `key` is unique to them. */
function showRequests(prefix, allSides, subject, timeTitle, note, key) {
  const sides = allSides.filter((side) => side.histogram.length > 0);
  const timed = sides.filter((side) => side.samples.length > 0);
  const thinning = timed.some(isThinned)
    ? "A thinned chart keeps the largest of each few neighbours, so a short gap need not be a stall."
    : "";
  byId(`${prefix}-note`).textContent = `${note} ${thinning}`.trim();
  const show = (id, figure) => Chart.of(`${prefix}-${id}`).show(figure, sides.map((side) => side.title).join() + key);
  for (const kind of ["write", "read"]) {
    const side = timed.find((side) => side.kind === kind);
    show(`sizes-${kind}`, side && sizesFigure(side, timed, timeTitle));
    show(`offsets-${kind}`, side && offsetsFigure(side, timed, timeTitle));
  }
  show("histogram", sides.length > 0 && histogramFigure(sides, subject, 1));
  show("volumes", sides.length > 0 && histogramFigure(sides, subject, 2));
}
