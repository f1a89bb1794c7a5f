"use strict";
// Requests to the server, and their failures in a clinician's words.

const ROOT = new URL("..", document.currentScript.src);
const MOST_SECONDS = 60;
const MOST_TRIES = 30;

let token = "";

// It isn't the image's fault, so the image waits to be tried again.
class Outage extends Error {}
class NoToken extends Outage {}

async function ask(path, file) {
  const headers = { Accept: "application/json" };
  // A header holds bytes, and the server expects UTF-8.
  if (token) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;
  if (file) headers["Content-Type"] = "application/octet-stream";
  for (let tries = 1; ; tries++) {
    const { status, content } = await answerTo(path, { method: file ? "POST" : "GET", headers, body: file });
    if (status === 200 && content) return content;
    if (status === 401) throw new NoToken(token ? "The server didn't accept that token." : "");
    if (status === 413 && !content) throw new Error("This file is larger than the server takes.");
    if (!content?.error_code) throw new Outage("The server isn't answering. It may be restarting.");
    if (status === 403) throw new Outage(`The server refuses this page: ${content.error}`);
    if (status === 408) throw new Outage("The connection to the server is too slow.");
    if (status !== 503) throw Object.assign(new Error(content.error), { code: content.error_code });
    if (tries === MOST_TRIES) throw new Outage("The server is too busy.");
    await new Promise((wake) => setTimeout(wake, 1000));
  }
}

// The content is null where a proxy has answered in the server's place.
async function answerTo(path, request) {
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(), 1000 * MOST_SECONDS);
  try {
    const reply = await fetch(new URL(path, ROOT), { ...request, signal: stop.signal });
    const isOurs = reply.headers.get("Content-Type")?.startsWith("application/json");
    return { status: reply.status, content: isOurs ? await reply.json() : null };
  } catch {
    const late = `The server didn't answer within ${MOST_SECONDS} seconds.`;
    throw new Outage(stop.signal.aborted ? late : "The server can't be reached.");
  } finally {
    clearTimeout(timer);
  }
}
