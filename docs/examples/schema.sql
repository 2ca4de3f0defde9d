CREATE TABLE orders (id bigint PRIMARY KEY, note text NOT NULL);

-- No unique key, so only inbox.first_time stands between a duplicate and a second invoice.
CREATE TABLE invoice (order_id bigint NOT NULL, note text NOT NULL);
