-- Has a row if the message must be kept whole: it is pending, or was discarded so lately that it can be restored.
CREATE OR REPLACE FUNCTION inbox.need_for(of_message bigint, discarded_since timestamptz) RETURNS SETOF boolean
LANGUAGE sql STABLE AS $$
    SELECT true FROM inbox.pending p WHERE p.id = of_message
    UNION ALL
    SELECT true FROM inbox.review r WHERE r.message = of_message AND r.discarded_at >= discarded_since
    LIMIT 1
$$;
