-- Turns a topic pattern, where * is one word and # any number, into a regular expression for '.' || key.
CREATE OR REPLACE FUNCTION outbox.topic_regex(pattern text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT '^' || coalesce(string_agg(CASE word WHEN '*' THEN E'\\.[^.]*'
                                                WHEN '#' THEN E'(\\..*){0,1}'
                                                ELSE E'\\.'
                                                    || regexp_replace(word, '([!-/:-@[-`{-~])', E'\\\\\\1', 'g') END,
                                      '' ORDER BY n), E'\\.') || '$'
    FROM string_to_table(pattern, '.') WITH ORDINALITY AS part (word, n)
$$;
