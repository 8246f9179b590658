// A rolling upgrade from another commit, and then its rollback, while the load and the faults go on.
import type { Fault } from "./faults.js";

interface Options {
  orders: number;
  servers: number;
}

/** Stops one server as a deploy would, and starts the build in `root` in its place: this checkout's, if undefined. */
function deploy(name: string, index: number, root: string | undefined): Fault {
  return {
    name,
    lane: "servers",
    async strike({ hosts, crashes }) {
      const { server } = hosts[index];
      if ((await server.stop()) !== 0) crashes.push(server.output().slice(-2000));
      await server.deploy(root);
    },
  };
}

/** The deploys, by the number of the order that each comes before. The fleet is mixed for most of the run. */
export function deploys({ orders, servers }: Options, oldRoot: string): Map<number, Fault> {
  const each = Array.from({ length: servers }, (_, index) => index);
  const steps = [
    ...each.map((index) => deploy("server upgraded", index, undefined)),
    ...each.map((index) => deploy("server rolled back", index, oldRoot)),
  ];
  return new Map(steps.map((step, index) => [Math.floor((orders * (index + 1)) / (steps.length + 1)), step]));
}
