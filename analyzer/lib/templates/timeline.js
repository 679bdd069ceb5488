// The figures that come with the page: the timeline and its close-ups, the heat map, and the storage.
/* global Chart, largest, format */
/* exported showTimeline, showCloseUp, showStorage, showHeatMap */
"use strict";

const figureNamed = (data, name) => data.figures.find((figure) => figure.name === name);

function passTooltip(data, [place, number]) {
  const pass = data.passes[place];
  const image = pass.images[number];
  if (!image)
    return format.tooltip(format.pass(pass), pass.remark, [
      "the application stood still for",
      pass.pause,
      format.seconds,
    ]);
  const [moved, requests] = pass.is_restart ? ["read", "reads"] : ["stored", "writes"];
  return format.tooltip(
    `${data.lanes[image.lane]} on ${image.host}, ${format.pass(pass)}`,
    image.remark,
    [moved, image.bytes, format.bytes],
    ["before gzip", image.logical, format.bytes],
    ["took", image.duration, format.seconds],
    ["waiting for gzip", image.gzip, format.seconds],
    [image.gzip === null ? `in ${requests}` : `overlapping that, in gzip's ${requests}`, image.io, format.seconds],
    ["in fsync", image.fsync, format.seconds],
  );
}

/** `choice` has `pick` and `isChosen`, and a `key` that changes with what is chosen. */
function showTimeline(data, choice) {
  const figure = figureNamed(data, "timeline");
  const tip = (series, place) => series.targets[place] && passTooltip(data, series.targets[place]);
  Chart.of("timeline").show(figure && { ...figure, ...choice, tip }, choice.key);
}

/** The timeline's bars of one pass, counted from its own start. */
function showCloseUp(id, data, pass, choice) {
  const whole = figureNamed(data, "timeline");
  const origin = pass?.pause_start ?? pass?.start ?? null;
  if (!whole || origin === null) return Chart.of(id).show(null);
  const part = (series) => {
    const places = [...series.targets.keys()].filter((place) => data.passes[series.targets[place][0]] === pass);
    const marks = places
      .map((place) => series.marks[place])
      .map(([start, end, ...rows]) => [start - origin, end - origin, ...rows]);
    return { ...series, marks, targets: places.map((place) => series.targets[place]) };
  };
  const series = whole.series.map(part).filter(({ marks }) => marks.length > 0);
  const end = largest(series.flatMap(({ marks }) => marks.map((mark) => mark[1]))) || 1e-6;
  const figure = {
    ...choice,
    isChosen: (target) => target[1] !== null && choice.isChosen(target),
    title: `A close look at ${format.pass(pass)}`,
    remark: pass.remark,
    x: { title: "time since it began", kind: "time", range: [0, end] },
    y: whole.y,
    series,
    tip: (series, place) => passTooltip(data, series.targets[place]),
  };
  Chart.of(id).show(figure, choice.key);
}

function showStorage(data, choice) {
  const figure = figureNamed(data, "storage");
  const tip = ({ name, marks, targets }, place) => {
    const pass = data.passes[targets[place][0]];
    return format.tooltip(format.pass(pass), pass.remark, [name, marks[place][3] - marks[place][2], format.bytes]);
  };
  if (figure) Chart.of("storage").show({ ...figure, ...choice, tip, isTiled: true }, choice.key);
}

function showHeatMap(data) {
  const figure = figureNamed(data, "heat-map");
  const tip = ({ name, marks }, place) => {
    const [start, end, row] = marks[place];
    return [figure.y.labels[Math.round(row + 0.5)], `${format.seconds(start)} to ${format.seconds(end)}`, name];
  };
  Chart.of("heat-map").show(figure && { ...figure, tip, isTiled: true });
}
