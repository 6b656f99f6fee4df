-- The version of the verdict rules that made the judgement. It is NULL in format 3, whose rules are version 1.
ALTER TABLE judgement ADD COLUMN rules INTEGER;
