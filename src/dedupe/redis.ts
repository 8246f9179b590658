export { quorumStore } from "./stores/quorum.js";
export { type RedisStoreOptions, redisStore } from "./stores/redis/redis-store.js";
