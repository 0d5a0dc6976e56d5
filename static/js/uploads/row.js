import { make } from "../shared/dom.js";

export function formatSize(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["bytes", "KB", "MB", "GB"][power]}`;
}

/** One source in the table: its names, which the user may correct, and how far it is. */
export class Row {
  /** @type {"ready" | "queued" | "done"} a row that failed is ready again */
  state = "ready";
  #status = make("td");
  #typedIn = new Set();
  #joins = make("span", { class: "badge accent", hidden: "" }, "video for an existing sequence");

  constructor(source, onRemove) {
    this.source = source;
    const field = (label, more) => make("input", { required: "", maxlength: 200, "aria-label": `${label} of ${source.path}`, ...more });
    this.fields = { subject_name: field("Subject", { list: "subjects" }), name: field("Sequence") };
    for (const input of Object.values(this.fields)) {
      input.addEventListener("input", () => {
        this.#typedIn.add(input);
        this.#joins.hidden = true;
      });
    }
    this.remove = make("button", { type: "button", class: "small quiet", "aria-label": `Remove ${source.path}` }, "Remove");
    this.remove.addEventListener("click", () => onRemove(this));
    const count = source.pictures ? make("span", { class: "muted" }, ` ${source.pictures.length} pictures`) : "";
    this.element = make(
      "tr",
      {},
      make("th", { scope: "row" }, source.path, count),
      make("td", { class: "num" }, formatSize(source.blob.size)),
      ...Object.values(this.fields).map((input) => make("td", {}, input)),
      this.#status,
    );
    this.#enter("ready", this.#joins, this.remove);
  }

  get naming() {
    return { subject_name: this.fields.subject_name.value, name: this.fields.name.value };
  }

  /** Fill in names, but not over what the user typed. */
  propose(naming) {
    for (const [key, input] of Object.entries(this.fields)) if (!this.#typedIn.has(input)) input.value = naming[key];
    this.#joins.hidden = !naming.exists || this.#typedIn.size > 0;
  }

  queue() {
    this.#enter("queued", make("span", { class: "badge" }, "waiting"));
  }

  progress(bytes, isWaiting) {
    const share = bytes / (this.source.blob.size || 1);
    const words = isWaiting ? "No connection. Trying again…" : `${Math.floor(100 * share)}%`;
    const bar = make("progress", { value: share, "aria-label": `Upload of ${this.source.path}` });
    this.#enter("queued", bar, make("span", { class: "muted small" }, words));
  }

  succeed(href, isDuplicate) {
    const badge = make("span", { class: `badge ${isDuplicate ? "warning" : "good"}` }, isDuplicate ? "already in the study" : "uploaded");
    this.#enter("done", badge, make("a", { href }, "Open"));
  }

  fail(message) {
    this.#enter("ready", make("span", { class: "badge danger" }, "failed"), make("span", { class: "small" }, message), this.remove);
  }

  #enter(state, ...content) {
    this.state = state;
    for (const input of Object.values(this.fields)) input.disabled = state !== "ready";
    this.#status.replaceChildren(make("span", { class: "row" }, ...content));
  }
}
