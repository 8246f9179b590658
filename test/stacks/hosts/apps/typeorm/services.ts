// Three layers that know nothing of this library.
import type { Repository } from "typeorm";
import { Transactional } from "typeorm-transactional";

export class OrdersService {
  constructor(private readonly orders: Repository<{ id: number; sku: string }>) {}

  @Transactional()
  async create(sku: string) {
    return (await this.orders.save({ sku })).id;
  }
}

export class CheckoutService {
  constructor(private readonly orders: Pick<OrdersService, "create">) {}

  @Transactional()
  async place(sku: string) {
    return this.orders.create(sku.trim());
  }
}
