/**
 * From what was dropped to what will be uploaded.
 *
 * @typedef {{path: string, file: File}} Found
 * @typedef {object} Source one sequence
 * @property {string} path ends in a slash for a folder of pictures
 * @property {string} fileName
 * @property {Blob} blob
 * @property {string} fingerprint
 * @property {{name: string, size: number}[]} [pictures]
 */

// What lies beside videos in a lab's folders. Anything else is offered to the decoder, which knows best.
const NOT_VIDEO = /\.(txt|csv|tsv|xlsx?|docx?|pdf|json|xml|eaf|pfsx|boris|wav|mp3|m4a|srt|ini|db|log|md|mat|thm|lrv)$/i;
const HIDDEN = /(^|\/)(\.|__MACOSX\/|@eaDir\/)/;
const natural = new Intl.Collator("en", { numeric: true });

/** @returns {Promise<Found[]>} the files of a drop, those inside folders too */
export async function filesOfDrop(dataTransfer) {
  // The items are gone once the event is over, so they are all taken before anything is awaited.
  const dropped = [...dataTransfer.items].filter(({ kind }) => kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  return (await Promise.all(dropped.map(([entry, file]) => (entry ? filesUnder(entry) : { path: file.name, file })))).flat();
}

async function filesUnder(entry) {
  if (entry.isFile) return [{ path: entry.fullPath.slice(1), file: await new Promise((...ends) => entry.file(...ends)) }];
  const reader = entry.createReader();
  const found = [];
  // A reader gives a hundred entries at a time.
  for (let batch; (batch = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    found.push(await Promise.all(batch.map(filesUnder)));
  }
  return found.flat(2);
}

/**
 * Each folder's pictures make one source, and every other file is one.
 * @param {Found[]} found
 * @returns {{sources: Source[], skipped: string[]}}
 */
export function toSources(found, pictureSuffixes) {
  const isPicture = ({ path }) => pictureSuffixes.some((suffix) => path.toLowerCase().endsWith(suffix));
  const visible = found.filter(({ path }) => !HIDDEN.test(path)).sort((a, b) => natural.compare(a.path, b.path));
  const skipped = visible.filter(({ path }) => NOT_VIDEO.test(path)).map(({ path }) => path);
  const sources = visible
    .filter((each) => !isPicture(each) && !NOT_VIDEO.test(each.path))
    .map(({ path, file }) => ({ path, fileName: file.name, blob: file, fingerprint: String(file.lastModified) }));

  for (const [folder, members] of Map.groupBy(visible.filter(isPicture), ({ path }) => path.replace(/[^/]*$/, ""))) {
    const files = members.map(({ file }) => file);
    if (files.length === 1) {
      skipped.push(`${members[0].path} (a single picture)`);
      continue;
    }
    const path = folder || `${files[0].name.replace(/\.[^.]*$/, "")}/`;
    sources.push({
      path,
      fileName: path.split("/").at(-2),
      blob: new Blob(files),
      fingerprint: `${files.length}-${files.reduce((latest, file) => Math.max(latest, file.lastModified), 0)}`,
      pictures: files.map(({ name, size }) => ({ name, size })),
    });
  }
  return { sources: sources.sort((a, b) => natural.compare(a.path, b.path)), skipped };
}
