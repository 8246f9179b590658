// Stands for "ioredis" in the project `oldest`. Version 5.2.0 has `Redis` only as its default export.
import { createRequire } from "node:module";

export const { default: Redis, Cluster } = createRequire(import.meta.url)("ioredis-5.2");
