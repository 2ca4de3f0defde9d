-- The pending messages of one queue and key are a line, in the order of their ids. Only the first is ever due, so
-- inbox.take does not meet the others.
--
-- A number is quicker to index than two texts. Should two keys ever share one, they take turns, each in its order.
CREATE OR REPLACE FUNCTION inbox.line_of(queue text, ordering_key text) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN hashtextextended(ordering_key COLLATE "C", hashtextextended(queue COLLATE "C", 0));
