-- Quotes a name for a command that an operator will paste into a shell.
CREATE OR REPLACE FUNCTION outbox.shell_word(word text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN CASE WHEN word COLLATE "C" ~ '^[A-Za-z0-9_][A-Za-z0-9_.:/-]*$' THEN word
            ELSE '''' || replace(word, '''', E'''\\''''') || '''' END;
