// What `race` does without a query: it races this server's own two mutations, and counts the rows.
import { randomBytes } from "node:crypto";
import { type BurstSummary, type Operation, send, sendBurst, type Target } from "./burst.js";

export interface Race extends BurstSummary {
  readonly name: string;
  /** Known only in the demonstration. */
  readonly rowsWritten?: number;
}

interface User {
  readonly id: string;
  readonly age: number;
  readonly sex: string;
}

interface Page<Node = never> {
  readonly nodes: readonly Node[];
  readonly totalCount: number;
}

const MAX_AGE = 150;
const SEXES = ["FEMALE", "MALE", "OTHER"];

/** One page holds every user: the unique index on age and sex allows only 453. */
const USERS = "{ page: users(first: 500) { totalCount nodes { id age sex } } }";
const ORDERS = "query ($userId: ID) { page: orders(userId: $userId, first: 1) { totalCount } }";
const CREATE_USER =
  "mutation ($name: String!, $age: Int!, $sex: Sex!) { createUser(name: $name, age: $age, sex: $sex) { id } }";
/** With a key, since a long race outlasts the window of a call that has none. */
const CREATE_ORDER =
  "mutation ($input: CreateOrderInput!, $run: String) { createOrder(input: $input, idempotencyKey: $run) { id } }";

async function read<Node>(target: Target, operation: Operation): Promise<Page<Node>> {
  const [url] = target.endpoints;
  const { data, message } = await send<{ page: Page<Node> }>(url, target, operation);
  if (data) return data.page;
  throw new Error(
    `${url} cannot run the demonstration: ${message}\nPass a mutation of its own with --query.`,
  );
}

/** Each pair of age and sex can be used once. Starts from the highest age, which real users are least likely to need. */
function freePair(users: readonly User[]): Omit<User, "id"> {
  const pairs = Array.from({ length: MAX_AGE + 1 }, (_, younger) =>
    SEXES.map((sex) => ({ age: MAX_AGE - younger, sex })),
  ).flat();
  const isFree = ({ age, sex }: Omit<User, "id">): boolean =>
    !users.some((user) => user.age === age && user.sex === sex);
  // With every pair taken, the race shows every call refused.
  return pairs.find(isFree) ?? { age: MAX_AGE, sex: "OTHER" };
}

export async function demonstrate(target: Target, count: number): Promise<Race[]> {
  const run = randomBytes(6).toString("hex");

  const before = await read<User>(target, { query: USERS });
  const user = { name: `Racer ${run}`, ...freePair(before.nodes) };
  const signUps = await sendBurst(target, { query: CREATE_USER, variables: user }, count);
  const after = await read<User>(target, { query: USERS });
  const userRace = { name: "createUser", ...signUps, rowsWritten: after.totalCount - before.totalCount };

  const buyer = after.nodes.find(({ age, sex }) => age === user.age && sex === user.sex) ?? after.nodes[0];
  if (!buyer) return [userRace];
  const countOrders = async (): Promise<number> =>
    (await read(target, { query: ORDERS, variables: { userId: buyer.id } })).totalCount;
  const input = { userId: buyer.id, items: [{ sku: "race", quantity: 1, unitPriceCents: 1999 }] };
  const ordersBefore = await countOrders();
  const orders = await sendBurst(target, { query: CREATE_ORDER, variables: { input, run } }, count);
  return [userRace, { name: "createOrder", ...orders, rowsWritten: (await countOrders()) - ordersBefore }];
}
