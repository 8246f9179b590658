// What only the demonstration needs: a network that can drop a response, the timeline, and the order count.
import { ApolloLink, HttpLink, ServerError } from "@apollo/client";
import { tap } from "rxjs";

type Outcome = "sent" | "created" | "replayed" | "refused" | "failed" | "lost";
type Entry = [outcome: Outcome, text: string];

const HEADINGS: Record<Outcome, string> = {
  sent: "Sent",
  created: "Created",
  replayed: "Replayed",
  refused: "Refused",
  failed: "Server error",
  lost: "No response",
};
const UNKNOWN = "The page cannot know whether the order was placed.";

const byId = <Found = HTMLElement>(id: string): Found => document.getElementById(id) as Found;

/** Stands in for a bad network: the server gets the request, and its answer is thrown away. */
async function lossyFetch(url: RequestInfo | URL, init?: RequestInit): Promise<Response> {
  const checkbox = byId<HTMLInputElement>("drop");
  const drop = checkbox.checked;
  checkbox.checked = false;
  const response = await fetch(url, init);
  if (drop) throw new TypeError("The response was dropped.");
  return response;
}

function describeResult({ data, errors, extensions }: ApolloLink.Result): Entry {
  const [error] = errors ?? [];
  if (error) return ["refused", `${error.extensions?.code ?? "Error"}: ${error.message}`];
  const { id } = (data as { createOrder: { id: string } }).createOrder;
  return extensions?.dedupe
    ? ["replayed", `Order ${id} again. Nothing new was written.`]
    : ["created", `Order ${id} is in the database.`];
}

function describeError(error: unknown): Entry {
  if (!ServerError.is(error)) return ["lost", UNKNOWN];
  if (error.statusCode >= 500) return ["failed", `HTTP ${error.statusCode}. ${UNKNOWN}`];
  return ["refused", `HTTP ${error.statusCode}${error.statusCode === 429 ? ": too many requests" : ""}.`];
}

/** Adds a request to the timeline. The returned function records its outcome, once. */
function addToTimeline(key: string): (entry: Entry) => void {
  const item = byId<HTMLTemplateElement>("attempt").content.firstElementChild?.cloneNode(true) as HTMLElement;
  const write = (selector: string, text: string): void => item.querySelector(selector)?.replaceChildren(text);
  const list = byId("timeline");
  const sentAt = performance.now();
  function show([outcome, text]: Entry): void {
    item.dataset.outcome = outcome;
    write("strong", HEADINGS[outcome]);
    write("p", text);
    // Not scrollIntoView, which also scrolls the page, and moves the button away from a second tap.
    list.scrollTop = list.scrollHeight;
  }

  list.append(item);
  write("code", `key ${key.slice(0, 8)}`);
  show(["sent", "Waiting for the server."]);
  return (entry) => {
    if (item.dataset.outcome !== "sent") return;
    write("small", `${Math.round(performance.now() - sentAt)} ms`);
    show(entry);
  };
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

/** An HttpLink that shows every request that leaves the browser, retries included. */
export function demoTransport(uri: string): ApolloLink {
  void showOrderCount(uri);
  const timeline = new ApolloLink((operation, forward) => {
    const record = addToTimeline(operation.variables.idempotencyKey);
    return forward(operation).pipe(
      tap({
        next: (result) => record(describeResult(result)),
        error: (error) => record(describeError(error)),
        unsubscribe: () => record(["lost", `Timed out. ${UNKNOWN}`]),
        finalize: () => void showOrderCount(uri),
      }),
    );
  });
  return timeline.concat(new HttpLink({ uri, fetch: lossyFetch }));
}
