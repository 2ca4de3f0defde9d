-- True for the usual headers, which are small and flat, and need not be walked by outbox.check_headers. What their
-- text has beyond its values is the keys, each with four bytes of punctuation.
CREATE OR REPLACE FUNCTION outbox.are_plain_headers(headers jsonb, as_text text) RETURNS boolean
LANGUAGE sql STABLE
RETURN jsonb_typeof(headers) = 'object' AND octet_length(as_text) <= 8192 AND getdatabaseencoding() = 'UTF8'
   AND NOT jsonb_exists_any(headers, '{"", CC, BCC}')
   AND jsonb_path_match(headers, '$.*.type() == "object" || $.*.type() == "array" || $.* > 9e18 || $.* < -9e18')
       IS NOT TRUE
   AND (octet_length(as_text) <= 255
        OR octet_length(as_text) - octet_length(jsonb_path_query_array(headers, '$.*')::text) <= 255 + 4);
