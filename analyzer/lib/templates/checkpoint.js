// The close look at one checkpoint with its restart, and at one of their images.
/* global address, byId, Chart, format, fillTable, showCloseUp, showRequests, showStorage, showTimeline */
/* exported CheckpointView */
"use strict";

const IMAGE_COLUMNS = [
  ["of", (pair) => pair.label],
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

const titleOf = (pair) => Object.values(pair).map(format.pass).join(" and ");
const keyOf = (pair) => titleOf(pair).replaceAll(" ", "-");

/** Of the sections that describe a checkpoint, or a restart, shows those of `pass`. With no pass, the usual ones. */
function showSubject(noun, pass) {
  for (const section of document.querySelectorAll(`[data-${noun}]`))
    section.hidden = pass ? section.dataset[noun] !== String(pass.number) : !("usual" in section.dataset);
}

class CheckpointView {
  constructor(data) {
    this.data = data;
    this.pairs = pairPasses(data.passes);
    byId("checkpoint").hidden = false;
    byId("checkpoint-choice").replaceChildren(...this.pairs.map((pair) => new Option(titleOf(pair), keyOf(pair))));
    byId("checkpoint-choice").addEventListener("change", ({ target }) => this.choose(target.value, null));
    byId("image-choice").addEventListener("change", ({ target }) => this.choose(keyOf(this.passes), target.value));
    this.rows = data.passes.map((pass, place) => {
      const table = byId(pass.is_restart ? "restarts" : "checkpoints");
      const row = table.querySelector(`td:first-child[data-value="${pass.number}"]`).parentElement;
      return Object.assign(row, { className: "choice", onclick: () => this.pick([place, null]) });
    });
  }

  choose(look, image) {
    const charts = look === keyOf(this.passes) ? ["image-"] : ["image-", "close-up"];
    address.set({ look, image, ...Chart.unzoomed(...charts) });
  }

  pick([place, number]) {
    const pass = this.data.passes[place];
    const holds = (pair) => Object.values(pair).includes(pass);
    this.choose(
      keyOf(holds(this.passes) ? this.passes : this.pairs.findLast(holds)),
      pass.images[number]?.name ?? null,
    );
  }

  show() {
    const featured = this.pairs.findLast((pair) => pair.write?.generation === this.data.featured) ?? this.pairs.at(-1);
    const passes = this.pairs.find((pair) => keyOf(pair) === address.get("look")) ?? featured;
    if (passes !== this.passes) this.listImages((this.passes = passes));
    byId("checkpoint-choice").value = keyOf(passes);
    const pair = this.bySlowness.find(({ name }) => name === address.get("image")) ?? this.bySlowness[0];

    const isChosen = ([place, number]) => {
      const pass = this.data.passes[place];
      return Object.values(passes).includes(pass) && (number === null || pass.images[number].name === pair.name);
    };
    const choice = { key: `${keyOf(passes)} ${pair?.name}`, pick: (target) => this.pick(target), isChosen };
    this.rows.forEach((row, place) => (row.ariaCurrent = isChosen([place, null]) ? "true" : null));
    showSubject("checkpoint", passes.write);
    showSubject("restart", passes.read);
    showStorage(this.data, choice);
    showTimeline(this.data, choice);
    byId("timeline-choice").hidden = byId("timeline").hidden;
    const jump = Object.assign(document.createElement("button"), {
      className: "screen",
      textContent: "Go to the close look",
    });
    jump.onclick = () => byId("checkpoint-choice").focus({ focusVisible: true });
    byId("timeline-choice").replaceChildren(`Chosen: ${titleOf(passes)}${pair ? `, ${pair.label}` : ""}. `, jump);
    for (const kind of ["write", "read"]) showCloseUp(`close-up-${kind}`, this.data, passes[kind], choice);
    byId("image").hidden = !pair;
    if (pair) this.showImage(pair);
  }

  listImages(passes) {
    const abridged = Object.values(passes).filter((pass) => pass.images.length < pass.image_count);
    const shares = abridged.map(
      (pass) =>
        `${format.count(pass.images.length)} of the ${format.count(pass.image_count)} images of ${format.pass(pass)}`,
    );
    const isPacked = Object.values(passes).some((pass) => pass.images.some((image) => image.gzip !== null));
    const notes = [
      shares.length > 0 &&
        `The page has room for ${shares.join(" and ")}, the slowest to be written. For others, report with --rank, or --from and --until.`,
      isPacked && "The writes are gzip's, and overlap the wait for it.",
    ];
    byId("checkpoint-note").textContent = notes.filter(Boolean).join(" ");
    this.bySlowness = pairImages(passes, this.data.lanes);
    const images = this.bySlowness.toSorted((a, b) => a.lane - b.lane);
    fillTable("images", IMAGE_COLUMNS, images);
    byId("image-choice").replaceChildren(...images.map((pair) => new Option(`${pair.label}: ${pair.name}`, pair.name)));
  }

  showImage(pair) {
    byId("image-choice").value = pair.name;
    const burst = (name) => {
      const [write, read] = [pair.write, pair.read].map((image) => image?.detail?.bursts.find(([has]) => has === name));
      return { name, write, read };
    };
    fillTable(
      "bursts",
      BURST_COLUMNS,
      ["header", "memory", "data"].map(burst).filter(({ write, read }) => write ?? read),
    );

    const kinds = ["write", "read"].filter((kind) => pair[kind]);
    const isAlone = this.bySlowness.every((other) => other === pair || other.label !== pair.label);
    const whose = isAlone ? pair.label : `${pair.label} (${pair.name})`;
    const side = (kind) => ({
      kind,
      title: `${kind}s of ${whose} in ${format.pass(this.passes[kind])}`,
      ...pair[kind].detail,
    });
    const notes = [
      kinds.some((kind) => pair[kind].logical !== null) && "These are the requests on gzip's pipe, before compression.",
      pair.read?.bytes === null && "The restart was not measured, so its reads of the memory are missing.",
      kinds.some((kind) => !pair[kind].detail) &&
        "The page has no room for these requests; report with --rank to see them.",
    ];
    const sides = kinds.filter((kind) => pair[kind].detail).map(side);
    const subject = `${whose} in ${titleOf(sides.map(({ kind }) => this.passes[kind]))}`;
    showRequests("image", sides, subject, "time since it was opened", notes.filter(Boolean).join(" "), pair.name);
  }
}
