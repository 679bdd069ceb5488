// Draws the page, and again whenever the reader chooses something.
/* global address, byId, sortByClickedHeading, showHeatMap, showRequests, Chart, CheckpointView, IntervalView */
"use strict";

class FileView {
  constructor(files) {
    this.files = files;
    byId("file").hidden = false;
    byId("file-choice").replaceChildren(...files.map(({ path }) => new Option(path, path)));
    byId("file-choice").addEventListener("change", ({ target }) =>
      address.set({ file: target.value, ...Chart.unzoomed("file-") }),
    );
  }

  /** As many parts from the end of its path as tell it from the other files. */
  nameOf(file) {
    const ends = file.path.split("/").map((_, place, parts) => parts.slice(place).join("/"));
    const isOwn = (end) => this.files.every((other) => other === file || !other.path.endsWith(`/${end}`));
    return ends.findLast(isOwn) ?? file.path;
  }

  show() {
    const file = this.files.find(({ path }) => path === address.get("file")) ?? this.files[0];
    const name = this.nameOf(file);
    byId("file-choice").value = file.path;
    const side = (kind) => ({ kind, title: `${kind}s of ${name}`, ...file[kind] });
    showRequests("file", ["write", "read"].map(side), name, "time since the trace began", "", file.path);
  }
}

/** On paper the charts take the paper's width, whatever the window's is. */
function drawForPrint(isPrinting) {
  Chart.isPrinting = isPrinting;
  document.querySelectorAll(".chart").forEach((node) => node.chart?.draw());
}

function drawPage() {
  const data = JSON.parse(byId("data").textContent);
  const views = [
    data.passes.length > 0 && new CheckpointView(data),
    data.efficiency && new IntervalView(data.efficiency),
    data.files.length > 0 && new FileView(data.files),
  ];
  Chart.prefix = data.name;
  address.follow(() => {
    showHeatMap(data);
    views.filter(Boolean).forEach((view) => view.show());
  });
  byId("chart-help").hidden = byId("timeline").hidden && byId("heat-map").hidden;
  byId("history").hidden = byId("chart-help").hidden && !byId("checkpoints");
  document.addEventListener("click", sortByClickedHeading);
  addEventListener("beforeprint", () => drawForPrint(true));
  addEventListener("afterprint", () => drawForPrint(false));
  document.body.dataset.drawn = "";
}

drawPage();
