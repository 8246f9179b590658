import { Inject, Injectable } from "@nestjs/common";
import { Transactional } from "@nestjs-cls/transactional";
import { OrdersRepository } from "./orders.repository.js";

@Injectable()
export class OrdersService {
  constructor(@Inject(OrdersRepository) private readonly orders: OrdersRepository) {}

  @Transactional()
  async create(sku: string) {
    return (await this.orders.insert(sku)).id;
  }
}
