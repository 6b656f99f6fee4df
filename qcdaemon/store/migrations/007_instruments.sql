ALTER TABLE activation ADD COLUMN instrument TEXT;  -- NULL in a general one, for each instrument without its own
