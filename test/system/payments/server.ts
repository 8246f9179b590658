// Starts server-process.ts, and sends it payments.
import { fileURLToPath } from "node:url";
import { graphql } from "../../support/client.js";
import { LOOPBACK, reservePort } from "../../support/ports.js";
import { type Child, startProcess } from "../../support/processes.js";

export interface Payment {
  invoiceId: string;
  card: string;
  key: string;
  /** The number of the boundary to hold the call at. With -1 it only reports its boundaries. */
  holdAt?: number;
}

export interface Outcome {
  /** The payment's id, if there is one. */
  id?: string;
  status?: string;
  clientSecret?: string;
  /** The error's code, or its message if it has none. */
  code?: string;
  retryAfterMs?: number;
  boundaries?: string[];
}

export type PaymentServer = Awaited<ReturnType<typeof startPaymentServer>>;

const PROCESS = fileURLToPath(new URL("server-process.ts", import.meta.url));

export async function startPaymentServer(env: Record<string, string>) {
  const port = await reservePort();
  const held = new Set<string>();
  const alerts: string[] = [];
  let child: Child;

  async function launch(): Promise<void> {
    child = startProcess(process.execPath, ["--import", "tsx", PROCESS], {
      env: { PATH: process.env.PATH, ...env, PORT: `${port}` },
      stdio: ["ignore", "pipe", "pipe", "ipc"],
    });
    child.channel.on("message", (message: { held?: string; alert?: string }) =>
      message.held ? held.add(message.held) : alerts.push(message.alert),
    );
    await child.ready(() => child.output().includes("listening"));
  }
  const kill = async (): Promise<void> => void (await child.end("SIGKILL"));

  await launch();
  return {
    port,
    url: `http://${LOOPBACK}:${port}/graphql`,
    /** The invoices whose calls have reached the boundary that they were to be held at. */
    held,
    alerts,
    release: () => child.channel.send("release"),
    child: () => child,
    output: () => child.output(),
    pause: () => child.signal("SIGSTOP"),
    resume: () => child.signal("SIGCONT"),
    kill,
    restart: () => kill().then(launch),
  };
}

/** One request. A failure of the connection is an outcome too. */
export async function pay(url: string, payment: Payment, timeoutMs = 120_000): Promise<Outcome> {
  try {
    const { data, errors, extensions } = await graphql<{ pay: Outcome }>(url, "", payment, { timeoutMs });
    const [error] = errors ?? [];
    if (!error) return { ...data?.pay, ...extensions };
    const { code = error.message, retryAfterMs } = error.extensions ?? {};
    return { code, retryAfterMs, ...extensions };
  } catch (error) {
    return { code: (error as NodeJS.ErrnoException).code ?? "invalid response" };
  }
}
