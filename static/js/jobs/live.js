/**
 * Keeps every jobs/status.html on the page current, by one request a second.
 * Sends "job-stage" when a running job reaches another stage, and "job-ended" when one ends.
 */
import { csrfToken } from "../shared/api.js";

const INTERVAL_MS = 1000;
const ACTIVE = '[data-job]:has(> :is([data-state="queued"], [data-state="running"]))';

/** @type {WeakMap<Element, string>} what each job shows, so that an unchanged one keeps its focus */
const shown = new WeakMap();

/** @param {HTMLElement} job @param {string} html */
function show(job, html) {
  if (shown.get(job) === html) return;
  shown.set(job, html);
  const [wasActive, hadFocus] = [job.matches(ACTIVE), job.contains(document.activeElement)];
  const { stage } = job.firstElementChild.dataset;
  const button = job.querySelector("button");
  const next = document.createRange().createContextualFragment(html).firstElementChild;
  const nextButton = next.querySelector("button");
  if (button && nextButton?.isEqualNode(button)) {
    // Only the progress moved. The button stays, or a click that spans this update would be lost.
    while (button.previousSibling) button.previousSibling.remove();
    nextButton.remove();
    button.before(...next.childNodes);
    Object.assign(button.parentElement.dataset, next.dataset);
  } else {
    job.replaceChildren(next);
    if (hadFocus) nextButton?.focus();
  }
  if (job.matches(ACTIVE) && next.dataset.stage !== stage) job.dispatchEvent(new Event("job-stage", { bubbles: true }));
  if (!wasActive || job.matches(ACTIVE)) return;
  job.dispatchEvent(new Event("job-ended", { bubbles: true }));
  if ("reload" in job.dataset) location.reload();
}

async function refresh() {
  const jobs = [...document.querySelectorAll(ACTIVE)];
  if (document.hidden) return;
  for (const url of new Set(jobs.map((job) => job.dataset.states))) {
    const asked = jobs.filter((job) => job.dataset.states === url);
    const states = await (await fetch(`${url}?${asked.map((job) => `id=${job.dataset.job}`).join("&")}`)).json();
    for (const job of asked) show(job, states[job.dataset.job] ?? '<span class="badge" data-state="gone">deleted</span>');
  }
}

async function poll() {
  await refresh().catch(() => {}); // the server may be restarting, and the next round asks again
  setTimeout(poll, INTERVAL_MS);
}

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-job-action]");
  if (!button) return;
  const job = button.closest("[data-job]");
  const headers = { "X-CSRFToken": csrfToken() };
  const response = await fetch(button.dataset.jobAction, { method: "POST", headers });
  if (response.ok && !response.redirected) show(job, await response.text());
  else location.reload();
});

setTimeout(poll, INTERVAL_MS / 2);
