// The transport: first, back, next, last, play and a slider, over a list of stops.
import { h, iconButton } from "./dom.js";

const PLAY_MILLISECONDS = 900;

export class Player {
  #stops = [0];
  #position = 0;
  #timer = null;
  #onGo;
  #label = h("span.position", { "aria-live": "polite" });
  #play = h("button.play", { title: "Play or pause (Space)", onclick: () => this.toggle() }, "Play");
  #slider = h("input.scrubber", {
    type: "range",
    min: 0,
    "aria-label": "step",
    oninput: () => this.#jump(this.#nearestStop(Number(this.#slider.value))),
    onkeydown: (event) => {
      const move = { ArrowUp: this.#keys.ArrowRight, ArrowDown: this.#keys.ArrowLeft }[event.key];
      if (move) event.preventDefault();
      move?.();
    },
  });
  #keys = {
    Home: () => this.#jump(this.#stops[0]),
    ArrowLeft: () => this.#jump(this.#stops.findLast((stop) => stop < this.#position)),
    ArrowRight: () => this.#jump(this.#following),
    End: () => this.#jump(this.#stops.at(-1)),
    " ": () => this.toggle(),
  };
  #buttons = [
    iconButton("first", "First (Home)", this.#keys.Home),
    iconButton("back", "Back (←)", this.#keys.ArrowLeft),
    iconButton("next", "Next (→)", this.#keys.ArrowRight),
    iconButton("last", "Last (End)", this.#keys.End),
  ];

  constructor(onGo) {
    this.#onGo = onGo;
    this.element = h(
      ".player",
      null,
      h(".buttons", null, this.#buttons),
      this.#play,
      this.#slider,
      this.#label,
    );
  }

  /** stops are the positions that the buttons go between, in rising order; the position need not be one. */
  show(stops, position, label) {
    [this.#stops, this.#position] = [stops, position];
    // The slider spans all positions, as the label does, and snaps to the stops.
    Object.assign(this.#slider, { max: stops.at(-1), value: position, ariaValueText: label });
    this.#label.textContent = label;
    // Not `disabled`: a disabled button drops the focus, and the keyboard with it.
    this.#buttons.forEach((button, index) =>
      button.setAttribute("aria-disabled", index < 2 ? position <= stops[0] : position >= stops.at(-1)),
    );
  }

  /** Returns whether the key was one of the player's. */
  onKey(key) {
    this.#keys[key]?.();
    return key in this.#keys;
  }

  toggle() {
    if (this.#timer) return this.pause();
    this.#play.textContent = "Pause";
    this.#go(this.#following ?? this.#stops[0]);
    this.#timer = setInterval(
      () => (this.#following === undefined ? this.pause() : this.#go(this.#following)),
      PLAY_MILLISECONDS,
    );
  }

  pause() {
    clearInterval(this.#timer);
    this.#timer = null;
    this.#play.textContent = "Play";
  }

  get #following() {
    return this.#stops.find((stop) => stop > this.#position);
  }

  #nearestStop(position) {
    return this.#stops.reduce((best, stop) => (Math.abs(stop - position) < Math.abs(best - position) ? stop : best));
  }

  #jump(stop) {
    this.pause();
    if (stop !== undefined) this.#go(stop);
  }

  #go(stop) {
    this.#position = stop;
    this.#onGo(stop);
  }
}
