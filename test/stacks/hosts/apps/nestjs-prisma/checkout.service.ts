import { Inject, Injectable } from "@nestjs/common";
import { Transactional } from "@nestjs-cls/transactional";
import { OrdersService } from "./orders.service.js";

@Injectable()
export class CheckoutService {
  constructor(@Inject(OrdersService) private readonly orders: OrdersService) {}

  @Transactional()
  async place(sku: string) {
    return this.orders.create(sku.trim());
  }
}
