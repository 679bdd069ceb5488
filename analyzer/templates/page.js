// Draws the page.
/* global byId, sortByClickedHeading, drawTimeline, drawStorage, drawEfficiency, drawRequests, CheckpointView */
"use strict";

async function drawHistory(data) {
  const view = new CheckpointView(data);
  const isTimed = data.passes.some((pass) => pass.start !== null);
  byId("timeline-figure").hidden = !isTimed;
  if (isTimed) view.follow(await drawTimeline(data));
  await view.showFeatured();
}

function drawFiles(files) {
  const choice = byId("file-choice");
  const show = () => {
    const side = (kind) => ({ kind, title: `${kind}s`, ...files[choice.selectedIndex][kind] });
    return drawRequests("file", ["write", "read"].map(side), "time since the trace began");
  };
  byId("file").hidden = false;
  choice.replaceChildren(...files.map((file) => new Option(file.path)));
  choice.addEventListener("change", show);
  return show();
}

async function drawPage() {
  const data = JSON.parse(byId("data").textContent);
  const checkpoints = data.passes.filter((pass) => !pass.is_restart);
  document.addEventListener("click", sortByClickedHeading);
  if (data.passes.length > 0) await drawHistory(data);
  if (checkpoints.length > 0) await drawStorage(checkpoints);
  if (data.efficiency) await drawEfficiency(data.efficiency);
  if (data.files.length > 0) await drawFiles(data.files);
  document.body.dataset.drawn = "";
}

drawPage();
