// The server's two mutations, as the tests with several processes send them.
import { type Answer, graphql, type RequestOptions } from "./client.js";

export interface NewUser {
  name: string;
  age: number;
  sex: string;
}

export interface NewOrder {
  userId: string;
  items: { sku: string; quantity: number; unitPriceCents: number }[];
  note: string;
}

export type Created<Field extends string> = Answer<Record<Field, { id: string } | null>>;

const CREATE_USER = `mutation ($name: String!, $age: Int!, $sex: Sex!) {
  createUser(name: $name, age: $age, sex: $sex) { id }
}`;
const CREATE_ORDER = `mutation ($input: CreateOrderInput!, $key: String) {
  createOrder(input: $input, idempotencyKey: $key) { id }
}`;

export function createUser(url: string, user: NewUser): Promise<Created<"createUser">> {
  return graphql(url, CREATE_USER, user);
}

export function createOrder(
  url: string,
  input: NewOrder,
  { key, ...options }: RequestOptions & { key?: string | undefined } = {},
): Promise<Created<"createOrder">> {
  return graphql(url, CREATE_ORDER, { input, key }, options);
}

/** Creates a user, and returns a maker of that user's orders, which differ by their note. */
export async function newCustomer(url: string): Promise<(note: string) => NewOrder> {
  const { data, errors } = await createUser(url, { name: "Customer", age: 150, sex: "OTHER" });
  if (!data?.createUser) throw new Error(`createUser failed: ${JSON.stringify(errors)}`);
  return ordersOf(data.createUser.id);
}

export function ordersOf(userId: string): (note: string) => NewOrder {
  const items = [
    { sku: "tea", quantity: 2, unitPriceCents: 450 },
    { sku: "cup", quantity: 1, unitPriceCents: 900 },
  ];
  return (note) => ({ userId, items, note });
}
