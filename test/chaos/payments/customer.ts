// One customer who means to pay one invoice, and what the shop's staff do to it meanwhile.
import { setTimeout as sleep } from "node:timers/promises";
import { CARDS } from "../../../examples/payments/demo/provider/account.js";
import type { LocalProvider } from "../../../examples/payments/demo/provider/server.js";
import type { Random } from "../../support/random.js";
import { CREDIT } from "../../system/payments/credit.js";
import { type Outcome, pay } from "../../system/payments/server.js";
import type { Shop } from "../../system/payments/shop.js";

export interface Visit {
  readonly invoiceId: string;
  readonly habit: string;
  /** Tries until the invoice is paid. */
  readonly insists: boolean;
  /** The last answer in each tab. */
  readonly answers: Outcome[];
  /** The codes and statuses that were retried. */
  readonly setbacks: string[];
  /** The invoice's new amount, if it was changed before any good card was sent. */
  readonly centsDue: number | undefined;
  /** Was told "refunded" while the provider still had the money. */
  readonly misled: boolean;
}

/** Each card token ends in the name of the form that sent it, and so of its idempotency key. */
export const formOf = (token: string): string => token.slice(token.indexOf(", ") + 2);

export interface Surroundings {
  urls: string[];
  provider: LocalProvider;
  /** The staff's own connection to the shop. No fault kills or pauses it. */
  office: Shop;
}

const FIRST_TIMEOUT_MS = 2000;
const RETRY_MS = 250;
const GIVE_UP_MS = 120_000;
/** Two things that race start within this time of each other. */
const RACE_MS = 60;
const LOWER_CENTS = 1000;

class Customer {
  readonly setbacks: string[] = [];
  centsDue: number | undefined;
  misled = false;
  #tries = 0;
  #server: number;
  #timeoutMs = FIRST_TIMEOUT_MS;

  constructor(
    readonly around: Surroundings,
    readonly invoiceId: string,
    readonly random: Random,
  ) {
    this.#server = random.below(around.urls.length);
  }

  /** One request, to the next server. Each has a new token for the card. */
  async send(card: string, form = "form"): Promise<Outcome> {
    const { around, invoiceId } = this;
    const url = around.urls[this.#server++ % around.urls.length];
    const token = card === CREDIT ? card : `${card}_${this.#tries++}, ${form}`;
    const outcome = await pay(url, { invoiceId, card: token, key: `${invoiceId}, ${form}` }, this.#timeoutMs);
    // Or retries alone could keep a slow machine overloaded.
    if (outcome.code === "ETIMEDOUT") this.#timeoutMs *= 2;
    if (outcome.status === "refunded" || outcome.code === "ATTEMPT_UNDONE") this.misled ||= this.#hasPaid();
    return outcome;
  }

  /** Whether the provider has any of this customer's money. */
  #hasPaid(): boolean {
    const { movements } = this.around.provider.account;
    const own = movements.filter(({ intent }) => intent.metadata.invoiceId === this.invoiceId);
    return own.reduce((sum, { kind, cents }) => sum + (kind === "refund" ? -cents : cents), 0) > 0;
  }

  /** Sends a good card until the invoice is paid. */
  async insist(form: () => string = () => "form"): Promise<Outcome> {
    const giveUpAt = performance.now() + GIVE_UP_MS;
    for (;;) {
      const outcome = await this.send(CARDS.good, form());
      if (outcome.id || outcome.code === "DUPLICATE" || performance.now() > giveUpAt) return outcome;
      this.setbacks.push(outcome.code ?? outcome.status);
      await sleep(outcome.retryAfterMs ?? RETRY_MS);
    }
  }

  /** Sends a card that needs approval, and approves it while the rivals run. */
  async approve(...rivals: (() => Promise<Outcome | undefined>)[]): Promise<Outcome[]> {
    const asked = await this.send(CARDS.needsApproval);
    const approve = async () =>
      void (asked.clientSecret && (await this.around.provider.approve(asked.clientSecret)));
    const racing = [approve, ...rivals].map((action) => sleep(this.random.below(RACE_MS)).then(action));
    return (await Promise.all(racing)).filter((outcome) => outcome !== undefined);
  }

  /** An operator's try on the invoice's open attempt. If it fails, the job takes over. */
  async byOperator(action: "cancel" | "refund"): Promise<undefined> {
    const { dedupe, payments } = this.around.office;
    try {
      const [{ attemptId }] = await dedupe.inspect(
        "Mutation.pay",
        { invoiceId: this.invoiceId },
        { caller: "ada" },
      );
      if (attemptId) await payments.finish(attemptId, action);
    } catch (error) {
      this.setbacks.push(`operator: ${error.extensions?.code ?? error.code ?? error.message}`);
    }
  }

  /** Tries again if the connection was cut. */
  async lowerAmount(): Promise<undefined> {
    await this.around.office.invoices
      .setAmount(this.invoiceId, LOWER_CENTS)
      .catch(() => sleep(RETRY_MS).then(() => this.lowerAmount()));
  }

  async withdraw(): Promise<undefined> {
    // The connection may have been cut. Then the invoice just stays payable.
    await this.around.office.invoices.setWithdrawn(this.invoiceId, true).catch(() => {});
  }
}

type Habit = (customer: Customer) => Promise<Outcome | Outcome[]>;

const INSISTING: Record<string, Habit> = {
  patient: (customer) => customer.insist(),
  reloads(customer) {
    let reloads = 0;
    return customer.insist(() => `reload ${reloads++}`);
  },
  "double-clicks": (customer) => Promise.all([customer.insist(), customer.insist()]),
  "two tabs": (customer) => Promise.all([customer.insist(), customer.insist(() => "second tab")]),
  "wrong card first": (customer) =>
    customer.send(customer.random.pick([CARDS.declined, "pm_not_a_token"])).then(() => customer.insist()),
  async "is declined, and then the total falls"(customer) {
    await customer.send(CARDS.declined);
    await customer.lowerAmount();
    customer.centsDue = LOWER_CENTS;
    return customer.insist();
  },
  "approves, and tries a second card": (customer) => customer.approve(() => customer.insist()),
};

const LEAVING: Record<string, Habit> = {
  leaves: (customer) => customer.send(CARDS.good),
  "never approves": (customer) => customer.send(CARDS.needsApproval),
  "approves and leaves": (customer) => customer.approve(),
  "approves as the job cancels": (customer) => customer.approve(() => customer.byOperator("cancel")),
  "approves, and switches to credit": (customer) => customer.approve(() => customer.send(CREDIT)),
  "sends a card and credit at once": (customer) =>
    Promise.all([customer.send(CARDS.good), customer.send(CREDIT, "second tab")]),
  "approves as the invoice is withdrawn": (customer) =>
    customer.approve(
      () => customer.withdraw(),
      () => customer.send(CARDS.needsApproval),
    ),
  async "approves as the total falls, and sends late copies"(customer) {
    const answers = await customer.approve(() => customer.lowerAmount());
    for (let copies = 0; copies < 3; copies++) answers.push(await customer.send(CARDS.good));
    return answers;
  },
  "retries as an operator refunds": (customer) =>
    customer.approve(
      () => customer.byOperator("refund"),
      () => customer.send(CARDS.good),
    ),
};

/** Two in three customers have a plain habit, which costs a fraction of the time. */
const HABITS = [
  ...Object.keys({ ...INSISTING, ...LEAVING }),
  ...["patient", "reloads", "leaves"].flatMap((habit) => Array<string>(7).fill(habit)),
];

export async function payInvoice(around: Surroundings, invoiceId: string, random: Random): Promise<Visit> {
  const habit = random.pick(HABITS);
  const customer = new Customer(around, invoiceId, random);
  const answers = [await (INSISTING[habit] ?? LEAVING[habit])(customer)].flat();
  const { setbacks, centsDue, misled } = customer;
  return { invoiceId, habit, insists: habit in INSISTING, answers, setbacks, centsDue, misled };
}
