// The areas of a cluster at any step, from the recorded changes. Nothing is decided here.

export class Areas {
  #cluster;
  #applied;
  #step = Infinity;

  constructor(cluster) {
    this.#cluster = cluster;
  }

  /** Move to just before a step. Sets `byId` (each area's ops, copies and mode) and `home` (each op's area). */
  seek(step) {
    const { changes, modes } = this.#cluster;
    if (step < this.#step) {
      this.byId = new Map(modes.map((mode, id) => [id, { id, ops: [id], copies: [], mode }]));
      this.#applied = 0;
    }
    for (; changes[this.#applied]?.[0] < step; this.#applied++) this.#apply(...changes[this.#applied].slice(1));
    this.#step = step;
    this.home = new Int32Array(modes.length);
    for (const { id, ops } of this.byId.values()) for (const op of ops) this.home[op] = id;
    return this;
  }

  #apply(kind, id, mode, other, last) {
    const area = this.byId.get(id);
    area.mode = mode;
    if (kind === "copy") {
      area.copies = area.copies.concat(other);
    } else if (kind === "detach") {
      const list = area.ops.includes(last) ? "ops" : "copies";
      area[list] = area[list].filter((op) => op !== last);
      this.byId.set(other, { id: other, ops: [], copies: [], mode: "basic", [list]: [last] });
    } else {
      const { ops, copies } = this.byId.get(other);
      area.ops = last ? ops.concat(area.ops) : area.ops.concat(ops);
      area.copies = area.copies.concat(copies);
      this.byId.delete(other);
    }
  }

  /** The edges between ops that enter an area from another, as [producer, reader]. */
  entering(id) {
    const { ops, copies } = this.byId.get(id);
    const isOutside = (op) => this.home[op] !== id && !copies.includes(op);
    return ops.concat(copies).flatMap((reader) => this.#cluster.producers[reader].filter(isOutside).map((op) => [op, reader]));
  }

  /** The edges between ops that lead from one area to another. */
  between(from, to) {
    return this.entering(to).filter(([producer]) => this.home[producer] === from);
  }

  /** The reach table's columns for some areas: has(a, b) says whether a path leads from a to b, or a is b. */
  reach(columns) {
    const place = new Map(columns.map((id, column) => [id, column]));
    const words = Math.ceil(columns.length / 32);
    const rows = new Map([...this.byId.keys()].map((id) => [id, new Uint32Array(words)]));
    for (const [id, column] of place) rows.get(id)[column >> 5] |= 1 << column;
    const producers = new Map([...this.byId.keys()].map((id) => [id, new Set(this.entering(id).map(([op]) => this.home[op]))]));
    const order = usersFirst(producers);
    for (let changed = true; changed; ) { // the second round finds nothing, unless the areas are cyclic
      changed = false;
      for (const user of order) for (const producer of producers.get(user)) changed = include(rows.get(producer), rows.get(user)) || changed;
    }
    return {
      has: (from, to) => Boolean((rows.get(from)?.[place.get(to) >> 5] >>> place.get(to)) & 1),
      row: (id) => rows.get(id),
    };
  }
}

function include(row, other) {
  let changed = false;
  for (let word = 0; word < row.length; word++) {
    if (other[word] & ~row[word]) [row[word], changed] = [row[word] | other[word], true];
  }
  return changed;
}

function usersFirst(producers) {
  const [finished, seen] = [[], new Set()];
  const stack = [...producers.keys()].map((id) => [id, false]);
  while (stack.length) {
    const [id, isDone] = stack.pop();
    if (isDone) finished.push(id);
    if (isDone || seen.has(id)) continue;
    seen.add(id);
    stack.push([id, true]);
    for (const producer of producers.get(id)) stack.push([producer, false]);
  }
  return finished.reverse();
}
