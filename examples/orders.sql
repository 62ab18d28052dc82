-- A second or two of inserting, indexing and joining.
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, price REAL);
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 400000)
INSERT INTO orders SELECT n, n * 7919 % 50021, printf('item-%d', n * 104729 % 9973), n % 997 / 10.0
FROM numbers;
CREATE INDEX by_customer ON orders(customer);
SELECT a.item, count(*), round(sum(b.price))
FROM orders a JOIN orders b ON a.customer = b.customer AND a.id < b.id
GROUP BY a.item ORDER BY 3 DESC, 1 LIMIT 3;
