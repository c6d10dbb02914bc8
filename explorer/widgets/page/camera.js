// Pan and zoom for an SVG group.

const [LEAST, MOST] = [0.04, 2.5];
const MARGIN = 28;
const DRAG_PIXELS = 4;

export class Camera {
  x = 0;
  y = 0;
  scale = 1;
  width = 0;
  height = 0;
  /** Whether the user has moved it since it was last fitted. */
  isMoved = false;
  #frame;
  #world;
  #onMove;

  /** takesWheel() says whether the wheel zooms; in a notebook it must otherwise scroll the page. */
  constructor(frame, world, { onMove, onClick, takesWheel }) {
    [this.#frame, this.#world, this.#onMove] = [frame, world, onMove];
    frame.addEventListener("pointerdown", (down) => down.button === 0 && this.#drag(down, onClick));
    frame.addEventListener(
      "wheel",
      (event) => {
        if (!event.ctrlKey && !takesWheel()) return;
        event.preventDefault();
        const { left, top } = frame.getBoundingClientRect();
        this.zoom(
          Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)),
          event.clientX - left,
          event.clientY - top,
        );
      },
      { passive: false },
    );
  }

  /** Only when the frame is resized: asking at every step would force a layout. */
  measure() {
    [this.width, this.height] = [this.#frame.clientWidth, this.#frame.clientHeight];
  }

  /** The part of the world in view: [left, top, right, bottom], as are all boxes here. */
  get view() {
    const { x, y, scale } = this;
    return [-x / scale, -y / scale, (this.width - x) / scale, (this.height - y) / scale];
  }

  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const least = Math.min(LEAST, this.scale); // a long graph is fitted from further away
    const ratio = Math.min(MOST, Math.max(least, this.scale * factor)) / this.scale;
    this.isMoved = true;
    this.#place(x - (x - this.x) * ratio, y - (y - this.y) * ratio, this.scale * ratio);
  }

  scaleToFit([left, top, right, bottom]) {
    return Math.min((this.width - 2 * MARGIN) / (right - left), (this.height - 3 * MARGIN) / (bottom - top));
  }

  /** Bring a box as near to the middle as can be without showing empty space beyond `whole`. */
  centre(box, whole, scale = this.scale) {
    if (scale <= 0) return; // the frame is smaller than its margins
    const offset = (axis, length) => {
      const middle = (each) => length / 2 - (scale * (each[axis] + each[axis + 2])) / 2;
      const [least, most] = [length - 2 * MARGIN - scale * whole[axis + 2], 2 * MARGIN - scale * whole[axis]];
      return least > most ? middle(whole) : Math.max(least, Math.min(most, middle(box)));
    };
    this.#place(offset(0, this.width), offset(1, this.height), scale);
  }

  sees([left, top, right, bottom]) {
    const [viewLeft, viewTop, viewRight, viewBottom] = this.view;
    return (
      left >= viewLeft && right <= viewRight && top >= viewTop + MARGIN / this.scale && bottom <= viewBottom
    );
  }

  #place(x, y, scale) {
    Object.assign(this, { x, y, scale });
    this.#world.setAttribute("transform", `translate(${x},${y}) scale(${scale})`);
    this.#onMove();
  }

  #drag(down, onClick) {
    const [x, y] = [this.x - down.clientX, this.y - down.clientY];
    const gesture = new AbortController();
    let isDrag = false;
    window.addEventListener(
      "pointermove",
      (move) => {
        isDrag ||= Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) > DRAG_PIXELS;
        if (!isDrag) return;
        this.isMoved = true;
        this.#place(x + move.clientX, y + move.clientY, this.scale);
      },
      gesture,
    );
    window.addEventListener("pointercancel", () => gesture.abort(), gesture);
    window.addEventListener(
      "pointerup",
      () => {
        gesture.abort();
        if (!isDrag) onClick(down.target);
      },
      gesture,
    );
  }
}
