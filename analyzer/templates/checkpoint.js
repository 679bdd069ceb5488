// The close look at one checkpoint with its restart, and at one of their images.
/* global byId, format, fillTable, drawCloseUp, drawRequests */
/* exported CheckpointView */
"use strict";

const IMAGE_COLUMNS = [
  ["image", (pair) => pair.label],
  ["node", (pair) => (pair.write ?? pair.read).host],
  ["stored", (pair) => pair.write?.bytes, format.bytes],
  ["before gzip", (pair) => (pair.write ?? pair.read).logical, format.bytes],
  ["written in", (pair) => pair.write?.duration, format.seconds],
  ["in writes", (pair) => pair.write?.io, format.seconds],
  ["gzip wait", (pair) => pair.write?.gzip, format.seconds],
  ["fsync", (pair) => pair.write?.fsync, format.seconds],
  ["read", (pair) => pair.read?.bytes, format.bytes],
  ["read in", (pair) => pair.read?.duration, format.seconds],
  [
    "remarks",
    (pair) => [pair.write?.remark, pair.read?.remark && `restart ${pair.read.remark}`].filter(Boolean).join(", "),
  ],
  ["name", (pair) => pair.name],
];
const BURST_COLUMNS = [
  ["burst", (burst) => burst.name],
  ["writes", (burst) => burst.write?.[1], format.count],
  ["written", (burst) => burst.write?.[2], format.bytes],
  ["stalled writing", (burst) => burst.write?.[3] || null, format.seconds],
  ["reads", (burst) => burst.read?.[1], format.count],
  ["read", (burst) => burst.read?.[2], format.bytes],
  ["stalled reading", (burst) => burst.read?.[3] || null, format.seconds],
];

/** Each checkpoint with each restart from it, or alone; then the restarts whose checkpoint is not on the page. */
function pairPasses(passes) {
  const restarts = passes.filter((pass) => pass.is_restart);
  const pairs = passes
    .filter((pass) => !pass.is_restart)
    .flatMap((write) => {
      const reads = restarts.filter((read) => read.generation === write.generation);
      return reads.length > 0 ? reads.map((read) => ({ write, read })) : [{ write }];
    });
  return [...pairs, ...restarts.filter((read) => !pairs.some((pair) => pair.read === read)).map((read) => ({ read }))];
}

/** Each image as it was written and as it was read, the slowest first. */
function pairImages(passes, lanes) {
  const pairs = new Map();
  for (const [kind, pass] of Object.entries(passes)) {
    for (const image of pass.images) {
      const { name, lane } = image;
      pairs.set(name, { name, lane, label: lanes[lane], ...pairs.get(name), [kind]: image });
    }
  }
  return [...pairs.values()];
}

class CheckpointView {
  constructor(data) {
    this.data = data;
    this.pairs = pairPasses(data.passes);
    const title = (pair) => Object.values(pair).map(format.pass).join(" and ");
    byId("checkpoint-choice").replaceChildren(...this.pairs.map((pair) => new Option(title(pair))));
    byId("checkpoint-choice").addEventListener("change", (event) => this.showPasses(event.target.selectedIndex));
    byId("image-choice").addEventListener("change", () => this.showImage());
  }

  showFeatured() {
    const featured = this.pairs.findLastIndex((pair) => pair.write?.generation === this.data.featured);
    return this.showPasses(featured < 0 ? this.pairs.length - 1 : featured);
  }

  /** Follows the clicks on the bars of `chart`. */
  follow(chart) {
    chart.on("plotly_click", ({ points: [{ customdata: target }] }) => {
      const holds = (pair) => Object.values(pair).includes(this.data.passes[target.pass]);
      if (!holds(this.passes)) this.showPasses(this.pairs.findLastIndex(holds), target.name);
      else if (target.name) this.showImage(target.name);
    });
  }

  async showPasses(index, imageName) {
    byId("checkpoint-choice").selectedIndex = index;
    this.passes = this.pairs[index];
    const passes = Object.values(this.passes);
    const abridged = passes.filter((pass) => pass.images.length < pass.image_count);
    const shares = abridged.map(
      (pass) =>
        `${format.count(pass.images.length)} of the ${format.count(pass.image_count)} images of ${format.pass(pass)}`,
    );
    byId("checkpoint-note").textContent = shares.length
      ? `The page has room for ${shares.join(" and ")}, the slowest to be written. For others, report with --rank, or --from and --until.`
      : "";

    const bySlowness = pairImages(this.passes, this.data.lanes);
    this.images = bySlowness.toSorted((a, b) => a.lane - b.lane);
    fillTable("images", IMAGE_COLUMNS, this.images);
    byId("image-choice").replaceChildren(
      ...this.images.map((pair) => new Option(`${pair.label}: ${pair.name}`, pair.name)),
    );
    byId("image").hidden = this.images.length === 0;

    const timed = passes.filter((pass) => pass.start !== null);
    byId("close-up").hidden = timed.length === 0;
    if (timed.length > 0) this.follow(await drawCloseUp(this.data, timed));
    if (this.images.length > 0) await this.showImage(imageName ?? bySlowness[0].name);
  }

  showImage(name = byId("image-choice").value) {
    const index = this.images.findIndex((pair) => pair.name === name);
    byId("image-choice").selectedIndex = index;
    const pair = this.images[index];
    const burst = (name) => {
      const [write, read] = [pair.write, pair.read].map((image) => image?.detail?.bursts.find(([has]) => has === name));
      return { name, write, read };
    };
    fillTable(
      "bursts",
      BURST_COLUMNS,
      ["header", "memory"].map(burst).filter(({ write, read }) => write ?? read),
    );

    const kinds = ["write", "read"].filter((kind) => pair[kind]);
    const side = (kind) => ({ kind, title: `${kind}s of ${format.pass(this.passes[kind])}`, ...pair[kind].detail });
    const notes = [
      kinds.some((kind) => pair[kind].logical !== null) && "These are the requests on gzip's pipe, before compression.",
      pair.read?.bytes === null && "The restart was not measured, so its reads of the memory are missing.",
      kinds.some((kind) => !pair[kind].detail) &&
        "The page has no room for these requests; report with --rank to see them.",
    ];
    const sides = kinds.filter((kind) => pair[kind].detail).map(side);
    return drawRequests("image", sides, "time since the image was opened", notes.filter(Boolean).join(" "));
  }
}
