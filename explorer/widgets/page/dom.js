// Small helpers for building elements. Strings always become text, never markup.

function fill(element, properties, children) {
  for (const [key, value] of Object.entries(properties ?? {})) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value === true) element.setAttribute(key, "");
    else if (value !== false && value != null) element.setAttribute(key, value);
  }
  return put(element, children);
}

/** Replace an element's children. Lists are flattened; null, false and empty strings are left out. */
export function put(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child != null && child !== false && child !== "") element.append(child);
  return element;
}

/** h("button.wide", {onclick}, "Open") */
export function h(name, properties, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = fill(document.createElement(tag || "div"), properties, children);
  element.classList.add(...classes.map((each) => `fx-${each}`));
  return element;
}

export function svg(tag, properties, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);
}

const ICONS = {
  first: "M4 3v10M13 3.5v9L7 8z",
  back: "M11 3.5v9L5 8z",
  next: "M5 3.5v9L11 8z",
  last: "M12 3v10M3 3.5v9L9 8z",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  close: "M4 4l8 8M12 4l-8 8",
  theme: "M8 2.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11zM8 2.5v11M8 5.5h4.5M8 8h5.5M8 10.5h4.5",
};

export function iconButton(icon, label, onclick) {
  const picture = svg(
    "svg",
    { viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: ICONS[icon] }),
  );
  return h("button.icon", { title: label, "aria-label": label, onclick }, picture);
}

/** choices are [value, label] pairs. */
export function select(choices, value, properties) {
  const element = h(
    "select",
    properties,
    choices.map(([each, label]) => h("option", { value: each }, label)),
  );
  element.value = value;
  return element;
}

export const field = (label, ...inputs) => h("label.field", null, h("span", null, label), inputs);

/** A row of tabs; tabs are [name, label] pairs. */
export function tabRow(tabs, current, onPick) {
  return tabs.map(([name, label]) =>
    h(
      "button",
      { role: "tab", "aria-selected": String(name === current), onclick: () => onPick(name) },
      label,
    ),
  );
}

export const number = (value) => value.toLocaleString("en-US", { maximumFractionDigits: 3 });

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export function download(name, content, type = "text/plain") {
  const address = URL.createObjectURL(new Blob([content], { type }));
  h("a", { href: address, download: name.replace(/[^\p{L}\p{N}._-]+/gu, "_") }).click();
  setTimeout(() => URL.revokeObjectURL(address), 10_000);
}

/** Scroll a pane just enough to show one of its elements, without moving the notebook around it. */
export function reveal(pane, element) {
  const [outer, inner] = [pane.getBoundingClientRect(), element.getBoundingClientRect()];
  if (inner.top < outer.top + 32 || inner.bottom > outer.bottom) pane.scrollTop += inner.top - outer.top - 40;
}
