-- A restore without rights lets everyone execute every function. sql/bundle starts each SECURITY DEFINER function
-- with this test.
CREATE OR REPLACE FUNCTION outbox.rights_are_lost() RETURNS boolean
LANGUAGE sql STABLE
RETURN has_function_privilege('public', 'outbox.admit_only_owner()'::regprocedure, 'EXECUTE');
