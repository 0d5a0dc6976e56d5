/** Calls to our own server. */

const PATIENCE_MS = 60_000;

export class Refusal extends Error {
  /** @param {number} status 0 where no answer came */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** From the cookie, because signing in again in another tab outdates the one in the page. */
export const csrfToken = () => document.cookie.match(/(?:^|; )csrftoken=(\w+)/)?.[1] ?? "";

/**
 * Call the API with JSON.
 * @throws {Refusal}
 */
export async function call(method, url, body, patienceMs = PATIENCE_MS) {
  const headers = { "Content-Type": "application/json", "X-CSRFToken": csrfToken() };
  const options = { method, headers, body: body && JSON.stringify(body), cache: "no-store", signal: AbortSignal.timeout(patienceMs) };
  const response = await fetch(url, options).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (response?.ok && (answer || response.status === 204)) return answer;
  const status = response?.ok === false ? response.status : 0;
  throw new Refusal(status, answer?.error?.message ?? (status ? `The server answered ${status}.` : "The server cannot be reached."));
}

/** Fetch from our own server. An expired login answers with a redirect, which is a failure here. */
export async function fetchOk(url) {
  const response = await fetch(url, { redirect: "error" });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return response;
}
