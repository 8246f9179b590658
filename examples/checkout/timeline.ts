// Shows every attempt that leaves the browser, retries included.
import { ApolloLink } from "@apollo/client";
import { tap } from "rxjs";

type Outcome = "sent" | "created" | "replayed" | "refused" | "lost";

const HEADINGS: Record<Outcome, string> = {
  sent: "Sent",
  created: "Order created",
  replayed: "Replayed",
  refused: "Refused",
  lost: "No response",
};

function describe({ data, errors, extensions }: ApolloLink.Result): [Outcome, string] {
  const [error] = errors ?? [];
  if (error) return ["refused", `${error.extensions?.code}: ${error.message}`];
  const { id } = (data as { createOrder: { id: string } }).createOrder;
  return extensions?.dedupe
    ? ["replayed", `Order ${id} again. Nothing new was written.`]
    : ["created", `Order ${id} is in the database.`];
}

export function timelineLink(list: HTMLElement, template: HTMLTemplateElement): ApolloLink {
  return new ApolloLink((operation, forward) => {
    if (operation.operationType !== "mutation") return forward(operation);

    const entry = template.content.firstElementChild?.cloneNode(true) as HTMLElement;
    const write = (selector: string, text: string): void =>
      entry.querySelector(selector)?.replaceChildren(text);
    const sentAt = performance.now();
    function show(outcome: Outcome, text: string): void {
      entry.dataset.outcome = outcome;
      write("strong", HEADINGS[outcome]);
      write("p", text);
      if (outcome !== "sent") write("small", `${Math.round(performance.now() - sentAt)} ms`);
    }

    write("code", `key ${operation.variables.idempotencyKey.slice(0, 8)}`);
    show("sent", "Waiting for the server.");
    list.append(entry);
    entry.scrollIntoView({ block: "nearest" });
    return forward(operation).pipe(
      tap({
        next: (result) => show(...describe(result)),
        error: () => show("lost", "The page cannot know whether the order was placed."),
      }),
    );
  });
}
