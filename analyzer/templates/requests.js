// The requests on one image or file, write beside read.
/* global COLORS, axis, scaledAxis, panels, plot, largest, format, byteUnit, timeUnit, byId */
/* exported drawRequests */
"use strict";

function requestTooltip(side, [time, duration, offset, size]) {
  return format.tooltip(
    `${side.kind} of ${format.bytes(size)}`,
    ["at", time, format.seconds],
    ["took", duration || null, format.seconds],
    ["offset", offset, format.count],
  );
}

/** A panel for each side, with `y` shared. `trace(side, unit)` gives what is drawn in it. */
function drawOverTime(id, sides, timeTitle, y, trace) {
  const views = sides.map((side, place) => {
    const unit = timeUnit(largest(side.samples.map(([time, duration]) => time + duration)));
    const xaxis = place === 0 ? "x" : "x2";
    return {
      title: `<b>${side.title}</b>`,
      x: scaledAxis(timeTitle, unit),
      y: place === 0 ? y : undefined,
      trace: { type: "scatter", name: side.kind, xaxis, ...trace(side, unit) },
    };
  });
  return plot(
    id,
    views.map((view) => view.trace),
    panels(views),
  );
}

/** An empty request has no place on a logarithmic axis, so only the histogram shows it. */
function drawSizes(id, sides, timeTitle) {
  const sizes = sides.flatMap((side) => side.samples.map(([, , , size]) => Math.max(size, 1)));
  const [least, most] = [Math.min(...sizes), Math.max(...sizes)];
  const factor = most / least > 16384 ? 16 : 4;
  const tickvals = Array.from({ length: 21 }, (_, power) => factor ** power).filter((size) => size <= 4 * most);
  const range = [Math.log10(least) - 0.4, Math.log10(most) + 0.4];
  const y = axis("", { type: "log", range, tickvals, ticktext: tickvals.map(format.bytes) });
  return drawOverTime(id, sides, timeTitle, y, (side, unit) => ({
    mode: "markers",
    x: side.samples.map(([time]) => time / unit.size),
    y: side.samples.map(([, , , size]) => size),
    hovertext: side.samples.map((sample) => requestTooltip(side, sample)),
    marker: { color: COLORS[side.kind], size: 6, opacity: 0.65 },
  }));
}

/** Each request is a stroke from its first byte at its start to its last byte at its end. */
function drawOffsets(id, sides, timeTitle) {
  const placed = (side) => side.samples.filter(([, , offset]) => offset !== null);
  const bytes = byteUnit(largest(sides.flatMap(placed).map(([, , offset, size]) => offset + size)));
  return drawOverTime(id, sides, timeTitle, scaledAxis("", bytes, { rangemode: "tozero" }), (side, unit) => ({
    mode: "lines+markers",
    x: placed(side).flatMap(([time, duration]) => [time / unit.size, (time + duration) / unit.size, null]),
    y: placed(side).flatMap(([, , offset, size]) => [offset / bytes.size, (offset + size) / bytes.size, null]),
    hovertext: placed(side).flatMap((sample) => Array(3).fill(requestTooltip(side, sample))),
    line: { color: COLORS[side.kind], width: 2 },
    marker: { size: 3 },
  }));
}

/** The number of requests of each size, and beside it the bytes that they moved. */
function drawHistogram(id, sides) {
  const place = (from) => (from === 0 ? -1 : Math.round(Math.log2(from)));
  const buckets = sides.flatMap((side) => side.histogram);
  const places = buckets.map(([from]) => place(from));
  const [first, last] = [Math.min(...places), Math.max(...places)];
  const step = Math.ceil((last - first + 1) / 8);
  const tickvals = Array.from({ length: last - first + 3 }, (_, index) => first - 1 + index).filter(
    (at) => at >= -1 && at % step === 0,
  );
  const ticktext = tickvals.map((at) => format.bytes(at < 0 ? 0 : 2 ** at));
  const x = axis("request size, rounded down to a power of two", {
    range: [first - 1, last + 1],
    tickvals,
    ticktext,
    showgrid: false,
  });
  const unit = byteUnit(largest(buckets.map(([, , bytes]) => bytes)));

  const sizes = (from) => (from === 0 ? "0 B" : `${format.bytes(from)} to under ${format.bytes(2 * from)}`);
  const trace = (side, index, height, axes) => ({
    type: "bar",
    name: side.title,
    legendgroup: side.kind,
    x: side.histogram.map(([from]) => place(from)),
    y: side.histogram.map(height),
    width: 0.8 / sides.length,
    offset: -0.4 + (0.8 * index) / sides.length,
    hovertext: side.histogram.map(([from, requests, bytes]) =>
      format.tooltip(
        `${side.kind}s of ${sizes(from)}`,
        ["requests", requests, format.count],
        ["moved", bytes, format.bytes],
      ),
    ),
    marker: { color: COLORS[side.kind] },
    ...axes,
  });
  const counts = sides.map((side, index) => trace(side, index, ([, requests]) => requests));
  const second = { xaxis: "x2", yaxis: "y2", showlegend: false };
  const volumes = sides.map((side, index) => trace(side, index, ([, , bytes]) => bytes / unit.size, second));
  const layout = panels([
    { title: "", x, y: axis("requests") },
    { title: "", x, y: scaledAxis("bytes moved", unit) },
  ]);
  return plot(id, [...counts, ...volumes], { ...layout, showlegend: true });
}

function thinningNote(sides) {
  const total = (side) => side.histogram.reduce((sum, [, requests]) => sum + requests, 0);
  const thinned = sides.filter((side) => side.samples.length < total(side));
  const shares = thinned.map(
    (side) => `${format.count(side.samples.length)} of ${format.count(total(side))} ${side.kind}s`,
  );
  if (thinned.length === 0) return "";
  return `The charts over time show ${shares.join(" and ")}, each the largest of a few neighbours. The histogram counts all.`;
}

/** Fills the charts whose ids start with `prefix`. A side is `{ kind, title, histogram, samples }`. */
function drawRequests(prefix, allSides, timeTitle, note = "") {
  const sides = allSides.filter((side) => side.histogram.length > 0);
  const timed = sides.filter((side) => side.samples.length > 0);
  byId(`${prefix}-note`).textContent = `${note} ${thinningNote(timed)}`.trim();
  byId(`${prefix}-charts`).hidden = sides.length === 0;
  byId(`${prefix}-over-time`).hidden = timed.length === 0;
  return Promise.all([
    timed.length > 0 && drawSizes(`${prefix}-sizes`, timed, timeTitle),
    timed.length > 0 && drawOffsets(`${prefix}-offsets`, timed, timeTitle),
    sides.length > 0 && drawHistogram(`${prefix}-histogram`, sides),
  ]);
}
