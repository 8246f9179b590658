export { Dedupe } from "./nestjs/decorator.js";
export { DedupeInterceptor } from "./nestjs/interceptor.js";
export { DedupeModule, DedupeService } from "./nestjs/module.js";
