import { isIP } from "node:net";
import { type ConnectionOptions, checkServerIdentity } from "node:tls";
import type { RedisAddress } from "./addresses.js";

interface TlsNode {
  readonly host: string;
  readonly port: number;
  readonly tls: ConnectionOptions;
}

/**
 * A Cluster node, with the TLS options that check its certificate against its own name. Many clusters
 * announce their nodes by IP address and certify only host names, so a node that is known by its IP
 * address may also show a certificate for one of the hosts in `REDIS_URL`.
 */
export function tlsNode(host: string, port: number, seeds: readonly RedisAddress[]): TlsNode {
  if (!isIP(host)) return { host, port, tls: { servername: host } };
  const names = seeds.flatMap(({ tls }) => tls?.servername ?? []);
  const tls: ConnectionOptions = {
    servername: names[0],
    checkServerIdentity: (_servername, certificate) =>
      names.some((name) => !checkServerIdentity(name, certificate))
        ? undefined
        : checkServerIdentity(host, certificate),
  };
  return { host, port, tls };
}
