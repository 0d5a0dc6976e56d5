/** "1 event", "1,200 events". */
export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** A half-open range, by its first and last frame. */
export const framesOf = ({ start, stop }) => (stop - start === 1 ? `frame ${start}` : `frames ${start}–${stop - 1}`);

/** An action unit as pages show it: "12", "23+24". */
export const labelOf = (au) => au.replace("_", "+");

/** An event as pages show it: "L12C". */
export const termOf = ({ side, au, intensity }) => `${side}${labelOf(au)}${" ABCDE"[intensity ?? 0].trim()}`;
