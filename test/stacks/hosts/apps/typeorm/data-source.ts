import { DataSource, EntitySchema } from "typeorm";
import {
  addTransactionalDataSource,
  initializeTransactionalContext,
  StorageDriver,
} from "typeorm-transactional";

export const Order = new EntitySchema<{ id: number; sku: string }>({
  name: "orders",
  columns: { id: { type: Number, primary: true, generated: true }, sku: { type: String } },
});

initializeTransactionalContext({ storageDriver: StorageDriver.ASYNC_LOCAL_STORAGE });
export const dataSource = new DataSource({
  type: "postgres",
  url: process.env.DATABASE_URL,
  entities: [Order],
  poolSize: 10,
});
addTransactionalDataSource(dataSource);
