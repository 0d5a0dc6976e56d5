/**
 * Reads scores such as `1+2+5B+L12C` without the server, by the grammar and catalogue that the server sends.
 *
 * @typedef {{au: string, side: string, intensity: number | null}} Term
 * @typedef {{message: string, start: number, stop: number}} Fault where `text.slice(start, stop)` is at fault
 */

const MOST_COMPLETIONS = 6;

export class Notation {
  #term;
  #separators;
  #exclusions;

  /** @param {object} grammar from `facsweb.coding.workbench.grammar` */
  constructor(grammar) {
    this.#term = new RegExp(grammar.term, "iy");
    this.#separators = new RegExp(grammar.separators, "y");
    this.#exclusions = new Set(grammar.exclusions.flatMap(([a, b]) => [`${a}/${b}`, `${b}/${a}`]));
    this.units = new Map(grammar.units.map((unit, order) => [unit.au, { ...unit, order }]));
    this.intensities = grammar.intensities;
    this.sides = grammar.sides;
  }

  /** @returns {{terms: Term[], fault: Fault | null}} the terms up to the first fault; a neutral face has none */
  parse(text) {
    const terms = [];
    const fail = (message, start, stop) => ({ terms, fault: { message, start, stop } });
    let neutral = null;
    let at = this.#skip(text, 0);
    if (at === text.length) return fail("Type a score, or 0 for a neutral face.", 0, text.length);
    while (at < text.length) {
      this.#term.lastIndex = at;
      const match = this.#term.exec(text);
      const stop = match ? at + match[0].length : this.#wordEnd(text, at);
      if (!match) return fail(`“${text.slice(at, stop)}” is not a term such as 4, 12C or L14B.`, at, stop);
      const { side = "", number, letter = "" } = match.groups;
      const intensity = letter ? this.intensities.indexOf(letter.toUpperCase()) + 1 : null;
      const term = { au: number.replace(/^0+/, ""), side: side.toUpperCase(), intensity };
      if (!term.au && !side && !letter) neutral = [at, stop];
      else if (!this.units.has(term.au)) return fail(`“${match[0]}” is not a FACS code.`, at, stop);
      else if (terms.some((other) => other.au === term.au && other.side === term.side)) {
        return fail(`AU ${term.side}${term.au} is in the score twice.`, at, stop);
      } else terms.push(term);
      at = this.#skip(text, stop);
    }
    if (neutral && terms.some(({ au }) => this.isAction(au))) {
      return fail("0 means a neutral face, so it cannot stand beside an action.", ...neutral);
    }
    return { terms, fault: null };
  }

  isAction(au) {
    return ["upper", "lower"].includes(this.units.get(au).region);
  }

  /** @param {Term} term */
  formatTerm({ au, side, intensity }) {
    return `${side}${au}${intensity ? this.intensities[intensity - 1] : ""}`;
  }

  /** @param {Term[]} terms */
  format(terms) {
    return this.sorted(terms).map((term) => this.formatTerm(term)).join("+") || "0";
  }

  sorted(terms) {
    return terms.toSorted((a, b) => this.units.get(a.au).order - this.units.get(b.au).order || a.side.localeCompare(b.side));
  }

  /** Whether a face cannot show both. One on the left and the other on the right is possible. */
  exclude(a, b) {
    return this.#exclusions.has(`${a.au}/${b.au}`) && !["LR", "RL"].includes(a.side + b.side);
  }

  /**
   * What the word before the caret may become: the codes that begin with its digits, or whose names have its letters.
   * @returns {{unit: object, text: string, caret: number, byName: boolean}[]} each with the whole text as completed
   */
  complete(text, caret, preferred = []) {
    const [, head, digits] = text.slice(0, caret).match(/^(.*?)([1-9]\d*)?$/s);
    const words = digits ? "" : head.match(/(?<![^+,;\s])[a-z][a-z ]{2,}$/i)?.[0].toLowerCase();
    if (!digits && !words) return [];
    const before = head.slice(0, head.length - words.length);
    const fits = ({ au, name }) =>
      digits ? au.startsWith(digits) : words.split(" ").every((word) => ` ${name.toLowerCase()}`.includes(` ${word}`));
    const rank = ({ au }) => (au === digits ? 0 : preferred.includes(au) ? 1 : 2);
    const found = [...this.units.values()].filter((unit) => fits(unit) && !unit.isJoint);
    if (found.length === 1 && found[0].au === digits) return [];
    return found
      .sort((a, b) => rank(a) - rank(b))
      .slice(0, MOST_COMPLETIONS)
      .map((unit) => ({ unit, text: before + unit.au + text.slice(caret), caret: before.length + unit.au.length, byName: !digits }));
  }

  #skip(text, at) {
    this.#separators.lastIndex = at;
    return at + this.#separators.exec(text)[0].length;
  }

  #wordEnd(text, at) {
    while (at < text.length && this.#skip(text, at) === at) at += 1;
    return at;
  }
}
