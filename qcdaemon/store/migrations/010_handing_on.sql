ALTER TABLE reference ADD COLUMN method TEXT;  -- NULL if its row named none, which means AAS

-- Working state: the issued revisions that the LIMS folder has yet to get. `staging` and `name` are set once a
-- revision's files are whole in that hidden folder.
CREATE TABLE to_lims (judgement INTEGER PRIMARY KEY REFERENCES judgement, staging TEXT, name TEXT);
