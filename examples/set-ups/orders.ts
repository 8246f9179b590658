// What the servers in this folder share: keys in Redis, and a TypeORM entity saved through the ledger.
// Call dataSource.initialize() before serving, and run the statements of ledgerSql("postgres") in a migration.
import type { DedupeOptions } from "@graphql-dedupe/core";
import { redisStore } from "@graphql-dedupe/core/redis";
import { typeormLedger } from "@graphql-dedupe/core/sql";
import { GraphQLError, type GraphQLResolveInfo } from "graphql";
import { Redis } from "ioredis";
import { Column, DataSource, Entity, PrimaryGeneratedColumn } from "typeorm";
import type { User } from "./users.js";

export type Context = { user?: User };
export type NewOrder = { reference: string; quantity: number };

@Entity("orders")
export class Order {
  @PrimaryGeneratedColumn() id!: number;
  @Column() reference!: string;
  @Column() quantity!: number;
  get label() {
    return `${this.quantity} of ${this.reference}`;
  }
}

export const dataSource = new DataSource({
  type: "postgres",
  url: process.env.DATABASE_URL,
  entities: [Order],
});
export const redis = new Redis(process.env.REDIS_URL as string);
const ledger = typeormLedger(dataSource);

export const options: DedupeOptions<Context> = {
  store: redisStore(redis),
  ledger,
  caller: (context) => context.user?.id,
  classes: { Order }, // A replay is an Order again, so it has its label.
};

export function saveOrder(input: NewOrder, info: GraphQLResolveInfo) {
  return ledger.once(info, (manager) => manager.save(manager.create(Order, input)));
}

export function authorize({ user }: Context) {
  if (!user?.mayOrder) throw new GraphQLError("Not allowed.", { extensions: { code: "FORBIDDEN" } });
}
