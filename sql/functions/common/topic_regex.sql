-- Turns a topic pattern, where * is one word and # any number, into a regular expression for '.' || key.
--
-- To RabbitMQ the empty key has no words, and not one empty word, so only # matches it. A lookahead keeps it from
-- other patterns. That is spelt with chr(63), since migration tools take the character for a placeholder.
CREATE OR REPLACE FUNCTION outbox.topic_regex(pattern text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT '^' || CASE WHEN bool_or(word <> '#') THEN '(' || chr(63) || '![.]$)' ELSE '' END
               || coalesce(string_agg(
                      CASE word WHEN '*' THEN '[.][^.]*'
                                WHEN '#' THEN '([.].*){0,1}'
                                ELSE '[.]' || regexp_replace(word, '([!-/:-@[-`{-~])', E'\\\\\\1', 'g') END,
                      '' ORDER BY n), '[.]')
               || '$'
    FROM string_to_table(pattern, '.') WITH ORDINALITY AS part (word, n)
$$;
