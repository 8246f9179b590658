import { Inject, Injectable } from "@nestjs/common";
import { TransactionHost } from "@nestjs-cls/transactional";
import type { Adapter } from "./prisma.js";

@Injectable()
export class OrdersRepository {
  constructor(@Inject(TransactionHost) private readonly host: TransactionHost<Adapter>) {}

  insert(sku: string) {
    return this.host.tx.order.create({ data: { sku } });
  }
}
