/**
 * A page's keys, its buttons that do what a key does, and the sheet that lists them.
 *
 * @typedef {object} Binding
 * @property {string[]} keys such as "Space", "g", "Shift+n", "Ctrl+Shift+ArrowLeft" or "+"
 * @property {string} label for the sheet of keys
 * @property {string} [shown] how the sheet spells the keys, where listing them would be long
 * @property {(event: KeyboardEvent) => void} run
 * @property {() => void} [release] called when a held key is let go
 */
import { byId, make, onPress } from "./dom.js";

const NAMES = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc", PageUp: "Page Up", PageDown: "Page Down" };

/**
 * Bind the keys, and list them in templates/components/keys.html.
 * @param {Record<string, Binding[]>} groups by heading
 */
export function offerKeys(groups) {
  const bindings = [...Object.values(groups).flat(), { keys: ["?"], run: () => openDialog(byId("keys")) }];
  fillSheet(byId("keys").querySelector(".key-sheet"), groups);
  bindKeys(bindings);
  bindButtons(bindings);
}

/** A closed dialog hands the focus back. Were there nothing to take it, its button would swallow the next key. */
export function openDialog(dialog) {
  if (document.activeElement === document.body) byId("timeline").focus();
  dialog.showModal();
}

/** A key's name in a binding. Shift is left out for a sign, because keyboards differ in which signs need it. */
function keyName(event) {
  const key = event.key === " " ? "Space" : event.key;
  const isSign = key.length === 1 && key.toLowerCase() === key.toUpperCase();
  const held = [(event.ctrlKey || event.metaKey) && "Ctrl", event.altKey && "Alt", event.shiftKey && !isSign && "Shift"];
  return [...held.filter(Boolean), key.length === 1 ? key.toLowerCase() : key].join("+");
}

/** Whether the focused element has its own use for this key. */
function belongsToTarget({ target, key }) {
  if (!(target instanceof Element)) return false;
  if (target.closest("dialog[open]")) return true;
  if (target.matches("button, summary, [type=checkbox], [type=submit]")) return key === " " || key === "Enter";
  // A menu beside the player keeps the focus after a choice, and must not swallow the player's keys.
  if (target.matches("select[data-shares-keys]")) return /^(ArrowUp|ArrowDown|Enter)$/.test(key);
  if (target.matches("a[href]")) return key === "Enter";
  if (target.matches("[type=range], [type=radio]")) return /^(Arrow|Page|Home|End)/.test(key);
  return target.matches("input, textarea, select");
}

/**
 * Run bindings on the page's key presses. The first binding that has a key takes it.
 * @param {Binding[]} bindings
 */
function bindKeys(bindings) {
  const held = new Map();
  const letGo = (code) => {
    held.get(code)?.release();
    held.delete(code);
  };
  document.addEventListener("keydown", (event) => {
    if (event.defaultPrevented || belongsToTarget(event)) return;
    const name = keyName(event);
    const binding = bindings.find(({ keys }) => keys.includes(name));
    if (!binding) return;
    event.preventDefault();
    if (held.has(event.code)) return;
    if (binding.release) held.set(event.code, binding);
    binding.run(event);
  });
  document.addEventListener("keyup", (event) => letGo(event.code));
  addEventListener("blur", () => [...held.keys()].forEach(letGo));
}

function fillSheet(sheet, groups) {
  const spell = (name) => name.replace(/Arrow\w+|Escape|Page\w+|\b[a-z]\b/g, (part) => NAMES[part] ?? part.toUpperCase());
  const short = ({ keys, shown }) => shown ?? (keys.length === 4 ? keys[0].replace(/Arrow\w+/, "arrows") : null);
  const row = (binding) => {
    const names = short(binding) ? [short(binding)] : binding.keys.map(spell);
    return [make("dt", {}, ...names.map((name) => make("kbd", {}, name))), make("dd", {}, binding.label)];
  };
  const sections = Object.entries(groups).filter(([, bindings]) => bindings.length);
  sheet.replaceChildren(...sections.map(([title, bindings]) => make("section", {}, make("h3", {}, title), make("dl", {}, ...bindings.flatMap(row)))));
}

/** A button with `data-key` does what that key does. */
function bindButtons(bindings) {
  for (const button of document.querySelectorAll("button[data-key]")) {
    const { key } = button.dataset;
    onPress(button, () => {
      if (document.activeElement.matches("input")) document.activeElement.blur();
      bindings.find(({ keys }) => keys.includes(key)).run({ key });
    });
  }
}
