// What the tour plays on: the provider, a server process that can be killed, and a view of the results.
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import type { INestApplication } from "@nestjs/common";
import { createApp } from "../src/app.js";
import { Database } from "../src/database.js";
import { sendPayment } from "./client.js";
import { migrate } from "./database.js";
import { localAccount, sendWebhook, startProvider } from "./provider/server.js";

export interface Stage {
  readonly url: string;
  /** The operator's own copy of the app, which serves no customer. */
  readonly office: INestApplication;
  /** Sends the mutation, and describes its answer. */
  pay(invoiceId: string, card: string, key: string): Promise<string>;
  /** The same, but the server is killed just after the charge, misses the webhook, and is started again. */
  payAndCrash(invoiceId: string, card: string, key: string): Promise<string>;
  /** The cardholder approves the last payment that asked for it. Resolves once the shop has answered the webhook. */
  approve(): Promise<unknown>;
  /** What the provider and the database hold for an invoice. */
  count(invoiceId: string): Promise<string>;
  stop(): Promise<void>;
}

/** Once `stopping` aborts, every payment throws, which ends the tour. */
export async function openStage(databaseUrl: string, stopping: AbortSignal): Promise<Stage> {
  await migrate(databaseUrl);
  let server: ChildProcess;
  let port = 0;
  let crashes = false;
  let clientSecret = "";

  async function kill(): Promise<void> {
    if (server.kill("SIGKILL")) await once(server, "exit");
  }
  const provider = await startProvider({
    afterEffect: ({ operation }) => crashes && operation === "confirm" && kill(),
    onEvent: (event) => sendWebhook(port, event),
  });

  async function launch(): Promise<void> {
    const env = { ...process.env, DATABASE_URL: databaseUrl };
    server = fork(new URL("server.js", import.meta.url), [`${provider.port}`, `${port}`], { env });
    port = await new Promise((resolve, reject) => {
      server.on("message", resolve).on("exit", () => reject(new Error("The shop's server did not start.")));
    });
  }
  const office = await createApp({ databaseUrl, ...localAccount(provider.port) });
  await Promise.all([launch(), office.init()]);
  const { prisma } = office.get(Database);
  const url = `http://127.0.0.1:${port}/graphql`;

  async function pay(invoiceId: string, card: string, key: string): Promise<string> {
    const answer = await sendPayment(url, { invoiceId, card, key }).catch(() => undefined);
    stopping.throwIfAborted();
    const payment = answer?.data?.pay;
    if (!payment) return answer?.errors?.[0].extensions.code ?? "no response";
    clientSecret = payment.clientSecret ?? clientSecret;
    return payment.id ? `payment ${payment.id}` : payment.status;
  }

  async function count(invoiceId: string): Promise<string> {
    const moved = provider.account.movements.filter(({ intent }) => intent.metadata.invoiceId === invoiceId);
    const charges = moved.filter(({ kind }) => kind === "charge").length;
    const payments = await prisma.payment.count({ where: { invoiceId } });
    const receipts = await prisma.receipt.count({ where: { invoiceId } });
    const atProvider = `charges ${charges}, refunds ${moved.length - charges}`;
    return `Invoice ${invoiceId}: ${atProvider}, payments ${payments}, receipts ${receipts}`;
  }

  return {
    url,
    office,
    pay,
    async payAndCrash(...payment) {
      crashes = true;
      const answer = await pay(...payment);
      crashes = false;
      await kill();
      await launch();
      return answer;
    },
    approve: () => provider.approve(clientSecret),
    count,
    async stop() {
      await kill();
      await office.close();
      provider.stop();
    },
  };
}
