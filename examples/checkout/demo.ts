// What only the demonstration needs: a network that can drop a response, the timeline, and the order count.
const HEADINGS = {
  sent: "Sent",
  created: "Created",
  replayed: "Replayed",
  refused: "Refused",
  failed: "Server error",
  lost: "No response",
};
const UNKNOWN = "The page cannot know if the order was placed.";

type Entry = [outcome: keyof typeof HEADINGS, text: string];

export const byId = <Found = HTMLElement>(id: string): Found => document.getElementById(id) as Found;

function describe({ status, headers }: Response, body: string): Entry {
  if (status >= 500) return ["failed", `HTTP ${status}. ${UNKNOWN}`];
  if (status >= 400) return ["refused", `HTTP ${status}${status === 429 ? ": too many requests" : ""}.`];
  const { data, errors: [error] = [] } = JSON.parse(body);
  if (error) return ["refused", `${error.extensions?.code ?? "Error"}: ${error.message}`];
  return headers.has("Idempotent-Replayed")
    ? ["replayed", `Order ${data.createOrder.id} again. Nothing new was written.`]
    : ["created", `Order ${data.createOrder.id} is in the database.`];
}

/** Adds a request to the timeline. The returned function records its outcome. */
function addToTimeline(key: string | null): (entry: Entry) => void {
  const item = byId<HTMLTemplateElement>("attempt").content.firstElementChild?.cloneNode(true) as HTMLElement;
  const write = (selector: string, text: string): void => item.querySelector(selector)?.replaceChildren(text);
  const list = byId("timeline");
  const sentAt = performance.now();
  function show([outcome, text]: Entry): void {
    item.dataset.outcome = outcome;
    write("strong", HEADINGS[outcome]);
    write("p", text);
    if (outcome !== "sent") write("small", `${Math.round(performance.now() - sentAt)} ms`);
    // Not scrollIntoView, which also scrolls the page, and moves the button away from a second tap.
    list.scrollTop = list.scrollHeight;
  }
  list.append(item);
  write("code", `key ${key?.replace("once:", "").slice(0, 8)}`);
  show(["sent", "Waiting for the server."]);
  return show;
}

let countsAsked = 0;

async function showOrderCount(uri: string): Promise<void> {
  const asked = ++countsAsked;
  const body = JSON.stringify({ query: "{ orders { totalCount } }" });
  const count = await fetch(uri, { method: "POST", headers: { "content-type": "application/json" }, body })
    .then(async (response) => (await response.json()).data.orders.totalCount)
    .catch(() => "?");
  if (asked === countsAsked) byId("count").textContent = count;
}

/** A `fetch` that shows every try, and calls `onUnconfirmed` after each that brings no order. */
export function demoFetch(uri: string, onUnconfirmed: () => void): typeof fetch {
  void showOrderCount(uri);
  return async (url, init) => {
    const record = addToTimeline(new Headers(init?.headers).get("Idempotency-Key"));
    const checkbox = byId<HTMLInputElement>("drop");
    const drop = checkbox.checked;
    checkbox.checked = false;
    let entry: Entry = ["lost", UNKNOWN];
    try {
      const response = await fetch(url, init);
      if (drop) throw new TypeError("The response was dropped.");
      entry = describe(response, await response.clone().text());
      return response;
    } finally {
      record(entry);
      if (entry[0] !== "created" && entry[0] !== "replayed") onUnconfirmed();
      void showOrderCount(uri);
    }
  };
}
