import { Redis } from "ioredis";
import { rootCause } from "../log.js";
import { labelOf, type RedisAddress, type RedisSettings } from "./addresses.js";

/** A server that stays silent for longer counts as down, and the start goes on without it. */
const PROBE_TIMEOUT_MS = 2000;

/** Matches the codes of Node's errors for a certificate that fails its check. */
export const CERTIFICATE_ERROR = /CERT|SIGNATURE/;

/** By the mode that a server reports: what it is, and the `REDIS_MODE` for it. */
const KINDS: Record<string, { words: string; mode: string }> = {
  standalone: { words: "a standalone server", mode: "single, sharded or quorum" },
  sentinel: { words: "a sentinel", mode: "sentinel" },
  cluster: { words: "a Cluster node", mode: "cluster or sharded" },
};

/** What a failure to connect says about the settings; undefined for an outage. */
function settingsMistakeIn(error: unknown): string | undefined {
  const { code = "", message } = rootCause(error);
  if (message.startsWith("WRONGPASS")) return "refused the user name or password in REDIS_URL.";
  if (message.startsWith("NOAUTH")) return "wants a password, and REDIS_URL has none.";
  if (/DB index|SELECT/i.test(message)) return `refused the database number in REDIS_URL: ${message}`;
  if (message.startsWith("NOPERM")) return `does not allow the user in REDIS_URL enough: ${message}`;
  if (CERTIFICATE_ERROR.test(code)) {
    return `has a certificate that is not trusted (${message}). NODE_EXTRA_CA_CERTS can name its authority.`;
  }
  if (code.startsWith("ERR_SSL"))
    return `failed the TLS handshake (${code}). Should REDIS_URL start with redis://?`;
  return undefined;
}

/** Sends one command on a new connection. Throws if the settings are wrong; undefined if the server is down. */
async function sendOnce<Reply>(
  address: RedisAddress,
  command: string,
  ...args: string[]
): Promise<Reply | undefined> {
  const client = new Redis({
    ...address,
    protocol: 2,
    enableReadyCheck: false,
    retryStrategy: () => null,
    connectTimeout: PROBE_TIMEOUT_MS,
    commandTimeout: PROBE_TIMEOUT_MS,
    disconnectTimeout: 0,
  });
  // The cause of a failed connection comes as an event; the command learns only that it is closed.
  const failures: unknown[] = [];
  client.on("error", (error) => failures.push(error));
  const reply = await client.call(command, ...args).catch((error: unknown) => void failures.push(error));
  client.disconnect();
  const mistake = failures.map(settingsMistakeIn).find(Boolean);
  if (mistake) throw new Error(`Redis at ${labelOf(address)} ${mistake}`);
  return reply as Reply | undefined;
}

async function probeServer(address: RedisAddress, settings: RedisSettings): Promise<void> {
  const { REDIS_MODE: mode, REDIS_SENTINEL_NAME: name = "" } = settings;
  const at = `Redis at ${labelOf(address)}`;
  // A sentinel has no databases: the number in its URL is the master's.
  const endpoint = mode === "sentinel" ? { ...address, db: 0 } : address;
  // HELLO, since no ACL can forbid it.
  const hello = await sendOnce<string[]>(endpoint, "HELLO");
  const helloField = (key: string): string => hello?.[hello.indexOf(key) + 1] ?? "";
  const kind = KINDS[helloField("mode")];
  if (!kind) return;
  if (!kind.mode.includes(mode))
    throw new Error(`${at} is ${kind.words}, so REDIS_MODE must be ${kind.mode}, not ${mode}.`);
  if (kind === KINDS.standalone && helloField("role") === "replica") {
    throw new Error(`${at} is a replica, which cannot grant locks. REDIS_URL must name a master.`);
  }
  if (mode !== "sentinel") return;
  const master = await sendOnce<[host: string, port: string] | null>(
    endpoint,
    "SENTINEL",
    "GET-MASTER-ADDR-BY-NAME",
    name,
  );
  if (master === null)
    throw new Error(`${at} watches no master called "${name}". Check REDIS_SENTINEL_NAME.`);
  if (master)
    await sendOnce({ ...address, host: master[0], port: Number(master[1]), tls: address.tls && {} }, "HELLO");
}

/** Throws if a server that answers shows the settings to be wrong. Left to ioredis, that would look like an outage. */
export async function probeRedis(settings: RedisSettings): Promise<void> {
  await Promise.all(settings.REDIS_URL.map((address) => probeServer(address, settings)));
}
