export const byId = (id) => document.getElementById(id);

/** What a template's `json_script` of this id holds. */
export const configOf = (id) => JSON.parse(byId(id).textContent);

/** Make an element. Children that are strings stay text. */
export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Run something when a button is pressed. A click leaves the focus where it was, or the button would take the space bar. */
export function onPress(button, run) {
  button.addEventListener("mousedown", (event) => event.preventDefault());
  button.addEventListener("click", run);
  return button;
}

/** Give a canvas a size in CSS pixels at the screen's density, and return its cleared context. */
export function freshContext(canvas, width, height) {
  const [columns, rows] = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== columns || canvas.height !== rows) Object.assign(canvas, { width: columns, height: rows });
  canvas.style.height = `${height}px`;
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}

/** Follow a pressed pointer until it is let go. `end` learns whether the drag was completed or called off. */
export function followPointer(down, move, end = () => {}) {
  const element = down.currentTarget;
  const listening = new AbortController();
  const options = { signal: listening.signal };
  const finish = (event) => {
    listening.abort();
    end(event.type === "pointerup");
  };
  element.setPointerCapture(down.pointerId);
  element.addEventListener("pointermove", move, options);
  element.addEventListener("pointerup", finish, options);
  element.addEventListener("pointercancel", finish, options);
}
