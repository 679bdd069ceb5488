// What checkpoints cost: storage by role, and efficiency over the interval.
/* global COLORS, axis, scaledAxis, plot, largest, format, byteUnit */
/* exported drawStorage, drawEfficiency */
"use strict";

const ROLE_COLORS = {
  rank: COLORS.write,
  launcher: "#2a9d8f",
  proxy: "#e9b949",
  ssh: "#8e6bbf",
  sshd: "#c98bb9",
  other: "#8793a1",
  saved_files: COLORS.read,
  restart_script: COLORS.ink,
};
const CURVE_COLORS = ["#c0392b", COLORS.read, "#2a9d8f", COLORS.write];
const INTERVAL_TICKS = [
  [0.001, "1 ms"],
  [0.01, "10 ms"],
  [0.1, "0.1 s"],
  [1, "1 s"],
  [3, "3 s"],
  [10, "10 s"],
  [30, "30 s"],
  [60, "1 min"],
  [180, "3 min"],
  [600, "10 min"],
  [1800, "30 min"],
  [3600, "1 h"],
  [10800, "3 h"],
  [28800, "8 h"],
  [86400, "1 d"],
  [604800, "7 d"],
];

function drawStorage(checkpoints) {
  const total = (checkpoint) => checkpoint.roles.reduce((sum, [, bytes]) => sum + bytes, 0);
  const unit = byteUnit(largest(checkpoints.map(total)));
  const trace = ([role, color]) => {
    const name = role.replace("_", " ");
    const shares = checkpoints.flatMap((pass) =>
      pass.roles.filter(([has]) => has === role).map(([, bytes]) => ({ pass, bytes })),
    );
    return {
      type: "bar",
      name,
      x: shares.map(({ pass }) => pass.number),
      y: shares.map(({ bytes }) => bytes / unit.size),
      width: 0.7,
      hovertext: shares.map(({ pass, bytes }) =>
        format.tooltip(
          format.pass(pass),
          pass.remark,
          [name, bytes, format.bytes],
          ["all files", total(pass), format.bytes],
        ),
      ),
      marker: { color, opacity: shares.map(({ pass }) => (pass.remark.includes("incomplete") ? 0.4 : 1)) },
    };
  };
  const range = [checkpoints[0].number - 0.99, checkpoints.at(-1).number + 0.99];
  const xaxis = axis("checkpoint", { range, dtick: Math.ceil(checkpoints.length / 12), showgrid: false });
  const traces = Object.entries(ROLE_COLORS)
    .map(trace)
    .filter(({ x }) => x.length > 0);
  return plot("storage", traces, { barmode: "stack", showlegend: true, xaxis, yaxis: scaledAxis("", unit) });
}

function drawEfficiency({ intervals, curves, present }) {
  const tooltip = (curve, title, interval, efficiency) =>
    format.tooltip(
      `a failure every ${curve.mtbf}`,
      [title, interval, format.seconds],
      ["estimated efficiency", efficiency, format.percent],
    );
  const line = (curve, index) => ({
    mode: "lines",
    name: `a failure every ${curve.mtbf}`,
    legendgroup: curve.mtbf,
    x: intervals,
    y: curve.efficiencies.map((share) => share * 100),
    hovertext: intervals.map((interval, step) => tooltip(curve, "interval", interval, curve.efficiencies[step])),
    line: { color: CURVE_COLORS[index] },
  });
  const peak = (curve, index) => ({
    mode: "markers",
    legendgroup: curve.mtbf,
    showlegend: false,
    x: [curve.best_interval],
    y: [curve.best_efficiency * 100],
    hovertext: [tooltip(curve, "best interval", curve.best_interval, curve.best_efficiency)],
    marker: { color: CURVE_COLORS[index], size: 9 },
  });
  // With cheap checkpoints all that matters, the peaks and the job's own place, lies close under 100%.
  const step = intervals.findIndex((interval) => interval >= present);
  const presentLoss = (curve) => (present === null ? 0 : 1 - curve.efficiencies[step]);
  const losses = curves.flatMap((curve) => [3 * (1 - curve.best_efficiency), 1.2 * presentLoss(curve)]);
  const lowest = Math.max(0, 100 - 100 * largest(losses));
  const range = [intervals[0], intervals.at(-1)].map(Math.log10);
  const ticks = { tickvals: INTERVAL_TICKS.map(([value]) => value), ticktext: INTERVAL_TICKS.map(([, text]) => text) };
  const label = { text: " this job", textposition: "start", textangle: 0, xanchor: "left", yanchor: "bottom" };
  const presentLine = {
    type: "line",
    x0: present,
    x1: present,
    yref: "paper",
    y0: 0,
    y1: 1,
    line: { dash: "dot", width: 1.5 },
    label,
  };
  return plot("efficiency", [...curves.map(line), ...curves.map(peak)], {
    height: 300,
    showlegend: true,
    xaxis: axis("compute time between checkpoints", { type: "log", range, ...ticks }),
    yaxis: axis("useful work, estimated", { range: [lowest, 100], ticksuffix: "%" }),
    shapes: present === null ? [] : [presentLine],
  });
}
