CREATE TABLE `order_items` (
	`order_id` integer NOT NULL,
	`position` integer NOT NULL,
	`sku` text NOT NULL,
	`quantity` integer NOT NULL,
	`unit_price_cents` integer NOT NULL,
	PRIMARY KEY(`order_id`, `position`),
	FOREIGN KEY (`order_id`) REFERENCES `orders`(`id`) ON UPDATE no action ON DELETE no action
);
--> statement-breakpoint
CREATE TABLE `orders` (
	`id` integer PRIMARY KEY NOT NULL,
	`user_id` integer NOT NULL,
	`item_count` integer NOT NULL,
	`total_cents` integer NOT NULL,
	`note` text,
	`created_at` integer NOT NULL,
	FOREIGN KEY (`user_id`) REFERENCES `users`(`id`) ON UPDATE no action ON DELETE no action
);
--> statement-breakpoint
CREATE INDEX `orders_user` ON `orders` (`user_id`);--> statement-breakpoint
CREATE TABLE `dedupe_claims` (
	`digest` text PRIMARY KEY NOT NULL,
	`fingerprint` text NOT NULL,
	`result` text,
	`expires_at` integer,
	`sweep_at` integer
);
--> statement-breakpoint
CREATE INDEX `dedupe_claims_sweep_at` ON `dedupe_claims` (`sweep_at`);--> statement-breakpoint
CREATE TABLE `users` (
	`id` integer PRIMARY KEY NOT NULL,
	`name` text NOT NULL,
	`name_key` text NOT NULL,
	`age` integer NOT NULL,
	`sex` text NOT NULL,
	`created_at` integer NOT NULL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `users_name_age` ON `users` (`name_key`,`age`);--> statement-breakpoint
CREATE UNIQUE INDEX `users_age_sex` ON `users` (`age`,`sex`);