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
    const { changes, start, producers } = this.#cluster;
    if (step < this.#step) {
      this.byId = new Map(start.map(([id, ops, copies, mode]) => [id, { id, ops, copies, mode }]));
      this.#applied = 0;
    }
    for (; changes[this.#applied]?.[0] < step; this.#applied++)
      this.#apply(...changes[this.#applied].slice(1));
    this.#step = step;
    this.home = new Int32Array(producers.length);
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
    return ops
      .concat(copies)
      .flatMap((reader) => this.#cluster.producers[reader].filter(isOutside).map((op) => [op, reader]));
  }

  /** The edges between ops that lead from one area to another. */
  between(from, to) {
    return this.entering(to).filter(([producer]) => this.home[producer] === from);
  }

  /** The reach table's columns for some areas: has(a, b) says whether a path leads from a to b, or a is b. */
  reach(columns) {
    const count = Math.max(this.#cluster.colours.length, this.home.length);
    const words = Math.ceil(columns.length / 32);
    const [rows, place] = [new Uint32Array(count * words), new Int32Array(count)];
    columns.forEach((id, column) => {
      place[id] = column;
      rows[id * words + (column >> 5)] |= 1 << column;
    });
    const producers = this.#producers();
    const order = usersFirst(producers);
    for (let changed = true; changed;) {
      // the second round finds nothing, unless the areas are cyclic
      changed = false;
      for (const user of order) {
        for (const producer of producers[user])
          changed = include(rows, producer * words, user * words, words) || changed;
      }
    }
    return { has: (from, to) => Boolean((rows[from * words + (place[to] >> 5)] >>> place[to]) & 1) };
  }

  /** By area id, the areas that each reads, some of them more than once. */
  #producers() {
    const found = [];
    for (const { id, ops, copies } of this.byId.values()) {
      found[id] = [];
      for (const reader of copies.length ? ops.concat(copies) : ops) {
        for (const op of this.#cluster.producers[reader])
          if (this.home[op] !== id && !copies.includes(op)) found[id].push(this.home[op]);
      }
    }
    return found;
  }
}

function include(rows, into, from, words) {
  let changed = false;
  for (let word = 0; word < words; word++) {
    changed ||= (rows[from + word] & ~rows[into + word]) !== 0;
    rows[into + word] |= rows[from + word];
  }
  return changed;
}

/** A depth-first walk without recursion: ~id on the stack means that all of its producers are done. */
function usersFirst(producers) {
  const [finished, seen] = [[], new Uint8Array(producers.length)];
  const stack = Object.keys(producers).map(Number);
  while (stack.length) {
    const id = stack.pop();
    if (id < 0) finished.push(~id);
    if (id < 0 || seen[id]) continue;
    seen[id] = 1;
    stack.push(~id);
    for (const producer of producers[id]) stack.push(producer);
  }
  return finished.reverse();
}
