-- The answer of a review action: a row for each id asked for, and why not for those that were not done.
CREATE OR REPLACE FUNCTION outbox.report(asked bigint[], acted bigint[], otherwise text)
RETURNS TABLE (id bigint, done boolean, note text)
LANGUAGE sql STABLE AS $$
    SELECT unnest(acted), true, NULL
    UNION ALL
    SELECT missed.id, false, otherwise || outbox.last_action(missed.id, NULL)
    FROM (SELECT unnest(asked) EXCEPT SELECT unnest(acted)) AS missed (id)
    ORDER BY 1
$$;
