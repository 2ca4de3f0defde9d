-- An age for people to read.
CREATE OR REPLACE FUNCTION outbox.span_text(span interval) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN CASE WHEN span < interval '2 minutes' THEN floor(extract(epoch FROM span)) || 's'
            WHEN span < interval '2 hours' THEN floor(extract(epoch FROM span) / 60) || 'm'
            WHEN span < interval '48 hours' THEN floor(extract(epoch FROM span) / 3600) || 'h'
            ELSE floor(extract(epoch FROM span) / 86400) || 'd' END;
