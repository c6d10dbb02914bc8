// Which keys are the page's, a control's or the notebook's; and the focus, through redrawing.

const CONTROLS = "button, input, select, summary, [tabindex]";
const TEXT_FIELDS = "textarea, input:not([type=range], [type=checkbox])";
const SIDEWAYS = ["ArrowLeft", "ArrowRight"];

/**
 * Finds a control again once it has been redrawn: its label, and how many with that label precede it.
 * @typedef {{ label: string | null, index: number }} Address
 */

/** @param {Element} control */
const labelOf = (control) => control.getAttribute("aria-label") ?? control.textContent;

/**
 * @param {Element} root
 * @param {string | null} label
 */
const labelled = (root, label) =>
  /** @type {HTMLElement[]} */ ([...root.querySelectorAll(CONTROLS)]).filter(
    (each) => labelOf(each) === label,
  );

/**
 * @param {Element} root
 * @param {Element} control
 * @returns {Address}
 */
export function addressOf(root, control) {
  const label = labelOf(control);
  return { label, index: labelled(root, label).findIndex((each) => each === control) };
}

/**
 * @param {Element} root
 * @param {Address} address
 * @returns {HTMLElement | undefined}
 */
export const elementAt = (root, { label, index }) => labelled(root, label)[index];

/**
 * When the focused control is redrawn or hidden, its successor gets the focus, or else the page.
 * @param {HTMLElement} root
 */
export function keepFocus(root) {
  /** @type {{ control: HTMLElement, address: Address } | null} */
  let focused = null;
  root.addEventListener("focusin", ({ target }) => {
    const control = /** @type {HTMLElement} */ (target);
    focused = control === root ? null : { control, address: addressOf(root, control) };
  });
  // Chromium reports a removal as a loss of focus, just before it happens.
  root.addEventListener("focusout", ({ target }) =>
    queueMicrotask(() => {
      if (focused?.control === target && isShown(focused.control)) focused = null;
    }),
  );
  new MutationObserver(() => {
    if (!focused || (isShown(focused.control) && document.activeElement === focused.control)) return;
    const successor = elementAt(root, focused.address);
    (successor && isShown(successor) ? successor : root).focus({ preventScroll: true });
  }).observe(root, { childList: true, subtree: true, attributeFilter: ["hidden"] });
}

/** @param {Element} element */
const isShown = (element) => element.isConnected && !element.closest("[hidden]");

/**
 * @param {HTMLElement} root
 * @param {boolean} fillsWindow If so, the keys work wherever the focus is.
 * @param {(key: string) => boolean} onKey Says whether the page has a use for the key.
 * @param {AbortSignal} signal
 */
export function listenToKeys(root, fillsWindow, onKey, signal) {
  // A control that was clicked is done with; one that was reached by Tab is about to be used.
  let wasClicked = false;
  root.addEventListener("pointerdown", () => (wasClicked = true), { capture: true });

  /** @param {KeyboardEvent} event */
  function listen(event) {
    const [{ key }, target] = [event, /** @type {HTMLElement} */ (event.target)];
    if (key === "Tab") wasClicked = false;
    if (key === "Escape" && !fillsWindow) leave(root);
    if (isNotebooks(event)) return;
    event.stopPropagation();
    const isCommand = event.ctrlKey || event.metaKey;
    if (isCommand && /^[yz]$/i.test(key) && !target.matches(TEXT_FIELDS)) event.preventDefault(); // undo, redo
    if (isCommand || event.altKey) return;
    if (target.matches(TEXT_FIELDS)) return key === "Enter" && commit(target);
    const isControls = target.matches("select")
      ? !SIDEWAYS.includes(key)
      : key === " " && target.matches("button, input, summary");
    if ((isControls && !wasClicked) || !onKey(key)) return;
    event.preventDefault();
    if (document.activeElement === target && (isControls || target.matches("select")))
      root.focus({ preventScroll: true });
  }
  if (fillsWindow) window.addEventListener("keydown", listen, { signal });
  root.addEventListener("keydown", listen, { signal });

  // The browser keeps one undo history for the whole window, so Ctrl+Z here would go on to a code cell.
  /** @param {InputEvent} event */
  function keepUndoInside(event) {
    const isOutside = !root.contains(/** @type {Node} */ (event.target));
    if (!event.inputType.startsWith("history") || !isOutside || !root.contains(document.activeElement)) return;
    event.preventDefault();
    event.stopPropagation();
  }
  window.addEventListener("beforeinput", keepUndoInside, { capture: true, signal });
}

/**
 * Give the focus to the notebook's cell, so that the notebook's own keys work again.
 * @param {HTMLElement} root
 */
function leave(root) {
  /** @type {HTMLElement | null} */ (document.activeElement)?.blur();
  /** @type {HTMLElement | null} */ (root.closest(".jp-Cell"))?.focus({ preventScroll: true });
}

/**
 * Whether the key is the notebook's: Escape, running the cell, saving and the like, but none that edits text.
 * @param {KeyboardEvent} event
 */
function isNotebooks({ key, ctrlKey, metaKey, shiftKey, altKey }) {
  if (key === "Enter") return ctrlKey || metaKey || shiftKey || altKey;
  return key === "Escape" || ((ctrlKey || metaKey) && /^[^acvxyz]$/i.test(key));
}

/**
 * Inside JupyterLab, Enter alone does not commit a field.
 * @param {HTMLElement} field
 */
function commit(field) {
  field.blur();
  field.focus({ preventScroll: true });
}
