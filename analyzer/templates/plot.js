// What all charts have in common.
/* global Plotly, byId */
/* exported COLORS, axis, scaledAxis, panels, plot, largest */
"use strict";

const COLORS = { write: "#1f6fb5", read: "#d9730d", pause: "#d5e4f3", life: "#b9c2cc", bad: "#c0392b", ink: "#1d2733" };

/** Unlike a spread into `Math.max`, this takes any number of values. */
const largest = (values) => values.reduce((most, value) => Math.max(most, value ?? 0), 0);

function axis(title, settings) {
  const look = { gridcolor: "#edf0f4", linecolor: "#b9c2cc", showline: true, zeroline: false, automargin: true };
  return {
    title: { text: title, standoff: 6, font: { size: 12, color: "#5b6775" } },
    exponentformat: "none",
    ticklabelstandoff: 3,
    ...look,
    ...settings,
  };
}

/** For values that were divided by the size of `unit`. */
const scaledAxis = (title, unit, settings) => axis(title, { ticksuffix: ` ${unit.name}`, ...settings });

/** The layout of one or two panels side by side. Each has a `title` and an `x` axis; with no `y`, the first's is shared. */
function panels(list) {
  const layout = { annotations: [] };
  const gap = list[1]?.y ? 0.05 : 0.015;
  list.forEach(({ title, x, y }, place) => {
    const suffix = place === 0 ? "" : place + 1;
    const domain =
      list.length === 1
        ? [0, 1]
        : [
            [0, 0.5 - gap],
            [0.5 + gap, 1],
          ][place];
    layout[`xaxis${suffix}`] = { ...x, domain, anchor: y ? `y${suffix}` : "y" };
    if (y) layout[`yaxis${suffix}`] = { ...y, anchor: `x${suffix}` };
    const corner = { x: domain[0], y: 1, xref: "paper", yref: "paper", xanchor: "left", yanchor: "bottom" };
    layout.annotations.push({ text: title, showarrow: false, ...corner });
  });
  return layout;
}

function plot(id, traces, layout) {
  const look = {
    height: 250,
    margin: { l: 70, r: 12, t: 28, b: 44 },
    font: { family: "system-ui, sans-serif", size: 12, color: COLORS.ink },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    showlegend: false,
    hovermode: "closest",
    hoverlabel: { align: "left", bgcolor: "white" },
  };
  const modeBarButtons = [["zoom2d", "pan2d", "resetScale2d", "toImage"]];
  const config = { responsive: true, displaylogo: false, showTips: false, doubleClick: "reset", modeBarButtons };
  const chart = byId(id);
  // A responsive chart takes its height from its element.
  chart.style.height = `${layout.height ?? look.height}px`;
  return Plotly.newPlot(
    chart,
    traces.map((trace) => ({ hoverinfo: "text", ...trace })),
    { ...look, ...layout },
    config,
  );
}
