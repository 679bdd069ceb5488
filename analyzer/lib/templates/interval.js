// The best interval for the reader's own failures, by the model of `advice/daly.rs`.
/* global COLORS, Chart, address, byId, format, parseTime */
/* exported IntervalView */
"use strict";

const CURVE_STEPS = 160;

const efficiencyAt = (interval, { cost, mtbf, restart }) =>
  ((interval / mtbf) * Math.exp(-restart / mtbf)) / Math.expm1((interval + cost) / mtbf);

/** With x = interval / mtbf, the derivative vanishes where -ln(1 - x) - x = cost / mtbf. */
function bestInterval({ cost, mtbf }) {
  let [low, high] = [0, Math.min(Math.sqrt((2 * cost) / mtbf), 1)];
  for (let step = 0; step < 64; step++) {
    const x = (low + high) / 2;
    const left = x < 1e-4 ? x * x * (0.5 + x / 3) : -Math.log1p(-x) - x;
    [low, high] = left < cost / mtbf ? [x, high] : [low, x];
  }
  return high * mtbf;
}

function efficiencyFigure(model, present) {
  const models = [0.25, 4, 1].map((factor) => ({ ...model, mtbf: model.mtbf * factor }));
  const marked = [...models.map(bestInterval), present ?? bestInterval(model)];
  const range = [Math.min(...marked) / 8, Math.max(...marked) * 8];
  const intervals = Array.from(
    { length: CURVE_STEPS + 1 },
    (_, step) => range[0] * (range[1] / range[0]) ** (step / CURVE_STEPS),
  );
  const point = (of) => (interval) => [interval, 0, 100 * efficiencyAt(interval, of), 0];
  const curve = (of, place) => ({
    name: `a failure every ${format.seconds(of.mtbf)}`,
    shape: "line",
    color: ["#e3a9a3", "#9fd0c9", COLORS.write][place],
    marks: intervals.map(point(of)),
  });
  const dot = (name, color, interval) => ({ name, shape: "points", width: 10, color, marks: [point(model)(interval)] });
  const lowest = Math.min(
    100 - 250 * (1 - efficiencyAt(marked[0], models[0])),
    present === null ? 100 : 100 - 110 * (1 - efficiencyAt(present, model)),
  );
  return {
    title: `Estimated efficiency by interval, with a failure every ${format.seconds(model.mtbf)}`,
    x: { title: "compute time between checkpoints", kind: "time", log: true, range },
    y: { title: "useful work", kind: "percent", range: [Math.max(lowest, 0), 100] },
    series: [
      ...models.map(curve),
      dot("best", COLORS.ink, marked[2]),
      ...(present === null ? [] : [dot("this job", COLORS.read, present)]),
    ],
    tip: ({ name, marks }, place) => [
      name,
      `interval ${format.seconds(marks[place][0])}`,
      `estimated efficiency ${format.percent(marks[place][2] / 100)}`,
    ],
  };
}

class IntervalView {
  constructor(costs) {
    this.costs = costs;
    this.defaults = { mtbf: "24 h", "restart-cost": format.seconds(costs.restart) };
    for (const id of Object.keys(this.defaults)) {
      byId(id).addEventListener("input", () => address.set({ [id]: byId(id).value, ...Chart.unzoomed("efficiency") }));
    }
  }

  /** `{ seconds }` or `{ fault }`. The measured restart has more digits than its field shows. */
  read(id, usual) {
    const typed = address.get(id) ?? this.defaults[id];
    if (byId(id).value !== typed) byId(id).value = typed;
    byId(id).ariaInvalid = "false";
    try {
      return { seconds: address.get(id) === null ? usual : parseTime(typed, { mayBeZero: id !== "mtbf" }) };
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      byId(id).ariaInvalid = "true";
      return { fault: `Cannot take “${typed}”: ${error.message}.` };
    }
  }

  show() {
    const { cost, restart, present, shortest, command } = this.costs;
    const fields = [this.read("mtbf", 86400), this.read("restart-cost", restart)];
    const model = { cost, mtbf: fields[0].seconds, restart: fields[1].seconds };
    const fault = fields.find((field) => field.fault)?.fault;
    byId("interval-command").hidden = Boolean(fault) || !command;
    Chart.of("efficiency").show(!fault && efficiencyFigure(model, present), JSON.stringify(model));
    if (fault) {
      byId("interval-answer").textContent = fault;
      return;
    }
    const best = bestInterval(model);
    const share = (interval) => format.percent(efficiencyAt(interval, model));
    const now =
      present === null
        ? ""
        : ` That is ${format.factor(best / present)} times the present ${format.seconds(present)}, which gives ${share(present)}.`;
    byId("interval-answer").textContent =
      `Checkpoint after every ${format.seconds(best)} of computing, for an estimated ${share(best)} of useful work.${now}`;
    const [below, above] = [Math.floor, Math.ceil].map((round) => round(Math.min(Math.max(best, 1), 2 ** 31 - 1)));
    const whole = efficiencyAt(above, model) > efficiencyAt(below, model) ? above : below;
    byId("interval-command").textContent = command?.join(Math.max(whole, shortest)) ?? "";
  }
}
