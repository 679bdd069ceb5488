// Images by rank and time: over the whole job, and for one checkpoint beside its restart.
/* global COLORS, axis, scaledAxis, panels, plot, largest, format, timeUnit */
/* exported drawTimeline, drawCloseUp */
"use strict";

const LANE_LABELS = 20;

/** Horizontal bars, each `{ lane, start, length, tooltip, target }`. An outline keeps the briefest visible. */
function bars(name, color, items, unit, settings) {
  return {
    type: "bar",
    orientation: "h",
    name,
    y: items.map((item) => item.lane),
    base: items.map((item) => item.start / unit.size),
    x: items.map((item) => item.length / unit.size),
    hovertext: items.map((item) => item.tooltip),
    customdata: items.map((item) => item.target),
    width: 0.7,
    marker: { color, line: { color, width: 1 } },
    ...settings,
  };
}

function imageBars(data, passes, origin) {
  const bar = (pass, image) => ({
    lane: image.lane,
    start: image.start - origin,
    length: image.duration ?? 0,
    kind: image.remark || (pass.is_restart ? "read" : "written"),
    target: { pass: data.passes.indexOf(pass), name: image.name },
    tooltip: format.tooltip(
      `${data.lanes[image.lane]} on ${image.host}, ${format.pass(pass)}`,
      image.remark,
      [pass.is_restart ? "read" : "stored", image.bytes, format.bytes],
      ["before gzip", image.logical, format.bytes],
      ["took", image.duration, format.seconds],
      [pass.is_restart ? "in reads" : "in writes", image.io, format.seconds],
      ["waiting for gzip", image.gzip, format.seconds],
      ["in fsync", image.fsync, format.seconds],
    ),
  });
  return passes.flatMap((pass) => pass.images.filter((image) => image.start !== null).map((image) => bar(pass, image)));
}

/** The time in which the application stood still, as a band across all lanes. */
function pauseBars(data, passes, origin) {
  const bar = (pass) => ({
    lane: (data.lanes.length - 1) / 2,
    start: pass.pause_start - origin,
    length: pass.pause,
    target: { pass: data.passes.indexOf(pass) },
    tooltip: format.tooltip(format.pass(pass), pass.remark, [
      "the application stood still for",
      pass.pause,
      format.seconds,
    ]),
  });
  return passes.filter((pass) => pass.pause_start !== null && pass.pause !== null).map(bar);
}

function passTraces(data, passes, origin, unit, settings) {
  const images = imageBars(data, passes, origin);
  const colors = {
    written: COLORS.write,
    read: COLORS.read,
    incomplete: COLORS.bad,
    failed: COLORS.bad,
    "not measured": COLORS.ink,
  };
  const ofKind = ([kind, color]) =>
    bars(
      `image ${kind}`,
      color,
      images.filter((bar) => bar.kind === kind),
      unit,
      settings,
    );
  const band = { width: data.lanes.length, ...settings };
  const pauses = bars("application stands still", COLORS.pause, pauseBars(data, passes, origin), unit, band);
  return [pauses, ...Object.entries(colors).map(ofKind)].filter((trace) => trace.x.length > 0);
}

function laneLayout(data) {
  const count = data.lanes.length;
  const step = Math.ceil(count / LANE_LABELS);
  const tickvals = data.lanes.map((_, lane) => lane).filter((lane) => lane % step === 0);
  const ticktext = tickvals.map((lane) => format.label(data.lanes[lane]));
  const y = axis("", { range: [count - 0.5, -0.5], tickvals, ticktext, showgrid: false });
  return { y, layout: { barmode: "overlay", height: 90 + Math.min(Math.max(count, 3) * 20, 380) } };
}

function drawTimeline(data) {
  const unit = timeUnit(data.duration);
  const lives = data.lives.map(([lane, start, end]) => ({ lane, start, length: end - start }));
  // Where lanes are a pixel apart the lines run together, and must not drown the bars.
  const opacity = data.lanes.length > 100 ? 0.25 : 1;
  const thin = { width: 0.12, opacity, hoverinfo: "skip", marker: { color: COLORS.life, line: { width: 0 } } };
  const traces = [bars("process", COLORS.life, lives, unit, thin), ...passTraces(data, data.passes, 0, unit)];
  const { y, layout } = laneLayout(data);
  const xaxis = scaledAxis("time since the trace began", unit, { range: [0, data.duration / unit.size] });
  return plot("timeline", traces, { ...layout, xaxis, yaxis: y, showlegend: true });
}

/** A panel for each of `passes`, counted from its own start. */
function drawCloseUp(data, passes) {
  const { y, layout } = laneLayout(data);
  const views = passes.map((pass, place) => {
    const origin = pass.pause_start ?? pass.start;
    const ends = [...imageBars(data, [pass], origin), ...pauseBars(data, [pass], origin)].map(
      (bar) => bar.start + bar.length,
    );
    const unit = timeUnit(largest(ends));
    return {
      title: `<b>${format.pass(pass)}</b> ${pass.remark}`,
      x: scaledAxis("time since it began", unit, { rangemode: "tozero" }),
      y: place === 0 ? y : undefined,
      traces: passTraces(data, [pass], origin, unit, { xaxis: place === 0 ? "x" : "x2" }),
    };
  });
  return plot(
    "close-up",
    views.flatMap((view) => view.traces),
    { ...layout, ...panels(views) },
  );
}
