// The stepper: one pattern visiting one area at a time.
import { Areas } from "./areas.js";
import { showBlocks } from "./blocks.js";
import { Details } from "./details.js";
import { field, h, number, put, select } from "./dom.js";
import { GraphPane } from "./graph.js";
import { marksOf } from "./marks.js";
import { Player } from "./player.js";
import { Quiz } from "./quiz.js";
import { unfinished } from "./status.js";

// The values are the bits of a step's kind; see views/stepper.py.
const FILTERS = [
  [0, "every visit"],
  [1, "with candidates"],
  [2, "merges"],
  [4, "trims"],
];
const [WITH_CANDIDATES, MERGES] = [1, 2];
const MOST_CHIPS = 14;
const NO_CLUSTER =
  "This model has no cluster, so the splitter has nothing to do. The whole graph, under Overview, shows the ops that were left out.";
const LEGEND = [
  ["area", "area"],
  ["broadcast", "broadcast"],
  ["basic", "basic mode"],
  ["result", "output"],
];

const skipped = (count) =>
  `${count > 1 ? `Steps 1 to ${number(count)} are` : "Step 1 is"} skipped. To see all, choose “every visit” under “show”.`;

export class StepsTab {
  #app;
  #cluster = null;
  #areas;
  #stops = [];
  #filtered = null;
  #turn = 0;
  #told = null;
  #graph;
  #details;
  #columns;
  #quiz = new Quiz(() => this.#app.set({}));
  #player = new Player((position) => this.#go(position));
  #picker = h("select.cluster", {
    "aria-label": "cluster",
    onchange: ({ target }) => this.#app.set({ cluster: Number(target.value), step: 0 }),
  });
  #filter = select(FILTERS, WITH_CANDIDATES, { "aria-label": "show", onchange: () => this.#refilter() });
  #predict = h("input", {
    type: "checkbox",
    onchange: ({ target }) => this.#app.set({ predict: target.checked }),
  });
  #chips = h(".chips");
  #summary = h("p.pattern");
  #story = h(".scroll.story");

  constructor(app) {
    this.#app = app;
    this.#details = new Details(app);
    this.#graph = new GraphPane(app, {
      lead: this.#picker,
      legend: LEGEND,
      // A click on an op shows its facts, unless the tab on show follows the selection itself.
      onPick: (name) => {
        const stays = !name || app.optionsOf("steps").details === "json";
        app.select(name, stays ? {} : app.withOptions("steps", { details: "op" }));
      },
    });
    const options = h(
      ".step-options",
      null,
      field("show", this.#filter),
      h(
        "label.field",
        { title: "Guess each verdict before it is shown" },
        this.#predict,
        h("span", null, "predict"),
      ),
    );
    this.#columns = [
      h(".left", null, this.#graph.element),
      h(
        ".side",
        null,
        h(".transport", null, this.#player.element, options),
        this.#chips,
        this.#summary,
        this.#story,
        this.#details.element,
      ),
    ];
    this.element = h(".columns", { "data-panel": "steps" });
    this.runChanged();
  }

  runChanged(isNewModel) {
    const { clusters } = this.#app.run;
    put(
      this.#picker,
      clusters.map(({ name, label }, index) =>
        h("option", { value: index, title: name }, `cluster ${index + 1} of ${clusters.length} · ${label}`),
      ),
    );
    this.#player.pause();
    if (!clusters.length) this.#fill(h("p.text.lead", null, NO_CLUSTER));
    else if (isNewModel) this.#fill(h("p"));
  }

  /** Show the stepper, or a notice in its place. */
  #fill(notice) {
    this.element.classList.toggle("fx-single", Boolean(notice));
    if (notice) put(this.element, h(".side", null, h(".blocks", null, notice))).removeAttribute("aria-busy");
    else if (this.element.firstChild !== this.#columns[0]) put(this.element, this.#columns);
  }

  leave() {
    this.#player.pause();
  }

  onKey(key) {
    return this.#graph.element.isConnected && (this.#graph.onKey(key) || this.#player.onKey(key));
  }

  canShow(op) {
    return Boolean(this.#app.placeOf(op));
  }

  async update() {
    const turn = ++this.#turn;
    if (!this.#app.run.clusters.length) return;
    await this.#show(turn).catch((error) => {
      if (turn === this.#turn) this.#fill(unfinished(error, { "Try again": () => this.#app.set({}) }));
    });
  }

  async #show(turn) {
    const app = this.#app;
    const index = app.run.clusters[app.state.cluster] ? app.state.cluster : app.run.largest;
    this.#picker.value = index;
    this.element.setAttribute("aria-busy", "true");
    const cluster = await app.recall("cluster", { cluster: index });
    if (turn !== this.#turn) return;
    this.#fill();
    if (cluster !== this.#cluster) this.#open(cluster);
    this.#findStops(app.optionsOf("steps").show ?? WITH_CANDIDATES);
    const total = cluster.steps.area.length;
    const { step, predict, selected } = app.state;
    const position = step < 0 ? total : step === 0 ? this.#stops[0] : Math.min(step - 1, total);
    this.#player.show(
      this.#stops,
      position,
      position < total ? `step ${number(position + 1)} of ${number(total)}` : "result",
    );
    const page = Math.floor(position / cluster.pageSize);
    const account =
      position < total
        ? (await app.recall("steps", { cluster: index, page }))[position % cluster.pageSize]
        : null;
    if (turn !== this.#turn) return;

    const isAsking = Boolean(predict && account && this.#quiz.isOpen(position, account));
    const place = app.placeOf(selected);
    const moment = {
      cluster,
      index,
      position,
      areas: this.#areas.seek(position),
      visited: cluster.steps.area[position],
      isAsking,
      isPredicting: predict && position < total,
      account: isAsking ? null : account,
      op: place?.cluster === index ? place.op : undefined,
    };
    this.#predict.checked = predict;
    this.#tell(moment, account, isAsking);
    this.#graph.select(selected);
    await this.#details.show(moment);
    if (turn === this.#turn) this.element.removeAttribute("aria-busy");
  }

  #open(cluster) {
    [this.#cluster, this.#areas, this.#told] = [cluster, new Areas(cluster), null];
    this.#quiz.reset();
    this.#graph.show(cluster.scene);
    this.#filtered = null;
    const merges = cluster.patterns.map(() => 0);
    cluster.steps.kind.forEach(
      (kind, step) => (merges[cluster.steps.pattern[step]] += kind & MERGES ? 1 : 0),
    );
    put(
      this.#chips,
      cluster.patterns.map(({ name, summary, disabled }, pattern) =>
        h(
          disabled ? "button.chip.off" : merges[pattern] ? "button.chip" : "button.chip.idle",
          { title: `${name}: ${disabled ?? summary}`, onclick: () => this.#jumpTo(pattern) },
          name.replace("elemwise_broadcast_", ""),
          merges[pattern] > 0 && h("b", null, number(merges[pattern])),
        ),
      ),
    );
    if (this.#chips.classList.toggle("fx-folded", cluster.patterns.length > MOST_CHIPS)) {
      const unfold = ({ target }) => (this.#chips.classList.remove("fx-folded"), target.remove());
      this.#chips.append(
        h("button.chip.more", { onclick: unfold }, `all ${cluster.patterns.length} patterns…`),
      );
    }
  }

  #findStops(wanted) {
    if (wanted === this.#filtered) return;
    const { kind } = this.#cluster.steps;
    this.#filter.value = this.#filtered = wanted;
    this.#stops = [...[...kind.keys()].filter((step) => !wanted || kind[step] & wanted), kind.length];
  }

  #refilter() {
    const position = this.#told?.position ?? 0;
    this.#told = null;
    const show = Number(this.#filter.value);
    this.#findStops(show);
    const stop = this.#stops.find((stop) => stop >= position && stop < this.#stops.at(-1)) ?? this.#stops[0];
    this.#go(stop, this.#app.withOptions("steps", { show }));
  }

  #jumpTo(pattern) {
    const patterns = this.#cluster.steps.pattern;
    const first = this.#stops.find((stop) => patterns[stop] === pattern) ?? patterns.indexOf(pattern);
    this.#player.pause();
    if (first >= 0) this.#go(first);
  }

  #go(position, changes = {}) {
    this.#app.set({ ...changes, step: position < this.#cluster.steps.area.length ? position + 1 : -1 });
  }

  /** Paint the graph and put the step into words, unless only the selection has changed. */
  #tell(moment, account, isAsking) {
    const { cluster, position, visited } = moment;
    if (this.#told?.position === position && this.#told.isAsking === isAsking) return;
    this.#told = { position, isAsking };
    const step = position < cluster.steps.area.length ? `step${position + 1}` : "result";
    this.#graph.paint({ ...marksOf(moment), name: `cluster${moment.index + 1}-${step}` });
    const current = cluster.steps.pattern[position];
    [...this.#chips.children].forEach((chip, pattern) =>
      chip.toggleAttribute("aria-current", pattern === current),
    );
    const pattern = cluster.patterns[current];
    const ending = !cluster.patterns.length
      ? "These are the compiler's own kernels, as its files record them."
      : this.#stops.length > 1
        ? "Every pattern has had its turn."
        : "No step of this cluster is of the kind chosen under “show”.";
    put(this.#summary, pattern ? [h("code", null, pattern.name), " ", pattern.summary] : ending);
    requestAnimationFrame(() => (this.#story.scrollTop = 0)); // not now: it would force a layout of its own
    if (!account) return put(this.#story, showBlocks(cluster.result, this.#app));
    if (isAsking) {
      this.#player.pause();
      return put(this.#story, this.#quiz.question(position, visited, account));
    }
    put(
      this.#story,
      this.#app.state.predict && this.#quiz.feedback(position),
      showBlocks(
        [
          { kind: "text", tone: "lead", text: account.sentence },
          {
            kind: "table",
            columns: ["neighbour", "verdict", "why"],
            rows: account.outcomes.map(({ area, label, side, status, text }) => [
              `${side} ${area} (${label})`,
              status,
              text,
            ]),
            links: account.outcomes.map(({ area }) => ({
              op: cluster.scene.nodes[moment.areas.byId.get(area).ops[0]]?.name,
            })),
          },
        ],
        this.#app,
      ),
      position > 0 && position === this.#stops[0] && h("p.text.muted", null, skipped(position)),
    );
  }
}
