// The course of a chaos run: customers arrive at a steady rate while the scheduled faults strike.
import { setTimeout as sleep } from "node:timers/promises";
import { seeded } from "../support/random.js";
import { deploys } from "./deploys.js";
import { type Fault, type ScheduleOptions, schedule } from "./faults.js";
import type { Rig, RigOptions } from "./rig.js";

export interface ChaosOptions extends RigOptions, ScheduleOptions {
  /** New orders a second. */
  rate: number;
}

export interface Strike {
  name: string;
  startedAt: number;
  endedAt: number;
}

export interface Workload<Visit> {
  /** Faults that only this workload has. */
  faults?: Fault[];
  /** While this is true, the next customer waits. */
  isFull(): boolean;
  /** Plays one customer, who was due at that time. */
  visit(order: number, dueAt: number): Promise<Visit>;
}

/** Customers do not wait for earlier ones: in a stall they pile up, and each counts its full delay. */
export async function play<Visit>(
  rig: Rig,
  options: ChaosOptions,
  workload: Workload<Visit>,
  log: (line: string) => void,
): Promise<{ visits: Visit[]; strikes: Strike[] }> {
  const { seed, orders, oldRoot, rate } = options;
  const due = new Map([...schedule(options, workload.faults), ...(oldRoot ? deploys(options, oldRoot) : [])]);
  const lanes = new Map<Fault["lane"], Promise<void>>();
  const visits: Promise<Visit>[] = [];
  const strikes: Strike[] = [];

  async function strike({ name, strike }: Fault, order: number): Promise<void> {
    const record = { name, startedAt: performance.now(), endedAt: Infinity };
    log(`fault ${strikes.push(record)}/${due.size} at order ${order}/${orders}: ${name}`);
    await strike(rig, seeded(seed, `fault ${order}`));
    record.endedAt = performance.now();
  }

  let nextAt = performance.now();
  for (let order = 0; order < orders; order++) {
    const fault = due.get(order);
    if (fault) {
      // New orders wait for the lane, or the faults that fell behind would strike an idle system.
      const heldAt = performance.now();
      await lanes.get(fault.lane);
      nextAt += performance.now() - heldAt;
      lanes.set(fault.lane, strike(fault, order));
    }
    nextAt += 1000 / rate;
    if (nextAt > performance.now()) await sleep(nextAt - performance.now());
    while (workload.isFull()) await sleep(10);
    visits.push(workload.visit(order, Math.min(nextAt, performance.now())));
  }
  await Promise.all(lanes.values());
  return { visits: await Promise.all(visits), strikes };
}
